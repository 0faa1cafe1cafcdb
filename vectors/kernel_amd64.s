#include "textflag.h"

// ADD_PRODUCTS adds the products of 16 codes and the 16 numbers in Y8 to the eight sums in a register.
#define ADD_PRODUCTS(codes, sums) \
	VPMOVSXBW codes, Y9   \
	VPMADDWD  Y8, Y9, Y9  \
	VPADDD    Y9, sums, sums

// SET_PRODUCTS is ADD_PRODUCTS for a row's first codes, when there is nothing to add to.
#define SET_PRODUCTS(codes, sums) \
	VPMOVSXBW codes, sums \
	VPMADDWD  Y8, sums, sums

// EACH_ROW applies one of those macros to the next 16 codes of eight rows, and sets the zero flag after their last codes.
// The processor cannot foresee eight interleaved walks, so each turn fetches as many bytes as it reads.
#define EACH_ROW(PRODUCTS) \
	PREFETCHT0 (R13)             \
	PREFETCHT0 64(R13)           \
	VMOVDQU    (R11), Y8         \
	PRODUCTS((SI), Y0)           \
	PRODUCTS((SI)(DX*1), Y1)     \
	PRODUCTS((SI)(DX*2), Y2)     \
	PRODUCTS((SI)(R9*1), Y3)     \
	PRODUCTS((R10), Y4)          \
	PRODUCTS((R10)(DX*1), Y5)    \
	PRODUCTS((R10)(DX*2), Y6)    \
	PRODUCTS((R10)(R9*1), Y7)    \
	ADDQ       $16, SI           \
	ADDQ       $16, R10          \
	ADDQ       $32, R11          \
	ADDQ       $128, R13         \
	SUBQ       $16, BX

// ADD_PAIRS does what VPHADDD b, a, a does, in fewer operations on AMD processors.
#define ADD_PAIRS(a, b) \
	VSHUFPS $0x88, b, a, Y9 \
	VSHUFPS $0xdd, b, a, a  \
	VPADDD  Y9, a, a

// func scanAVX2(bounds *[64]float32, codes []int8, scales []float32, query []int16, slack, floor float32) (reaching uint64)
TEXT ·scanAVX2(SB), NOSPLIT, $0-96
	MOVQ         bounds+0(FP), DI
	MOVQ         codes_base+8(FP), SI
	MOVQ         scales_base+32(FP), R8
	MOVQ         query_len+64(FP), DX   // the stride
	VBROADCASTSS slack+80(FP), Y12
	VBROADCASTSS floor+84(FP), Y13
	LEAQ         (DX)(DX*2), R9         // three strides
	XORQ         AX, AX                 // the result
	XORQ         CX, CX                 // the first row of the group
	JMP          more

group:
	// Each of eight rows has its sums in one register. SI walks the first row, and R10 the fifth.
	LEAQ  (SI)(DX*4), R10
	LEAQ  (SI)(DX*8), R12           // the next group
	LEAQ  2048(SI), R13             // what to fetch ahead
	MOVQ  query_base+56(FP), R11
	MOVQ  DX, BX
	EACH_ROW(SET_PRODUCTS)
	JZ    reduce

numbers:
	EACH_ROW(ADD_PRODUCTS)
	JNZ numbers

reduce:
	// Reduce the eight registers to one, which has the product of each row.
	ADD_PAIRS(Y0, Y1)
	ADD_PAIRS(Y2, Y3)
	ADD_PAIRS(Y4, Y5)
	ADD_PAIRS(Y6, Y7)
	ADD_PAIRS(Y0, Y2)
	ADD_PAIRS(Y4, Y6)
	VPERM2I128 $0x21, Y4, Y0, Y1
	VPBLENDD   $0xf0, Y4, Y0, Y0
	VPADDD     Y1, Y0, Y0

	VCVTDQ2PS Y0, Y0
	VADDPS    Y12, Y0, Y0
	VMULPS    (R8)(CX*4), Y0, Y0
	VMOVUPS   Y0, (DI)(CX*4)
	VCMPPS    $0x0d, Y13, Y0, Y0    // at least
	VMOVMSKPS Y0, BX
	SHLQ      CX, BX
	ORQ       BX, AX
	MOVQ      R12, SI
	ADDQ      $8, CX

more:
	CMPQ CX, scales_len+40(FP)
	JLT  group
	MOVQ AX, reaching+88(FP)
	VZEROUPPER
	RET
