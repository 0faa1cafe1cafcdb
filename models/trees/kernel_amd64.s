#include "go_asm.h"
#include "textflag.h"

// In both functions, SI points to the next move, CX counts the moves that are left, and DI points to the columns.

// LOAD_MOVE puts the offset of the next move's column in AX, and spreads its bytes over Y12 to Y15.
#define LOAD_MOVE \
	MOVL         move_column(SI), AX \
	VPBROADCASTD move_mask(SI), Y12  \
	VPBROADCASTD move_level(SI), Y13 \
	VPBROADCASTD move_from(SI), Y14  \
	VPBROADCASTD move_to(SI), Y15    \
	ADDQ         $move__size, SI

// APPLY_MOVE applies the loaded move to the 32 rows at an offset in the block, whose leaves are in a register.
#define APPLY_MOVE(offset, leaves) \
	VPAND     offset(DI)(AX*1), Y12, Y4 \
	VPCMPGTB  Y13, Y4, Y4               \
	VPCMPEQB  Y14, leaves, Y5           \
	VPAND     Y4, Y5, Y4                \
	VPBLENDVB Y4, Y15, leaves, leaves

// func moveBlock(moves []move, columns []byte, leaves *block)
TEXT ·moveBlock(SB), NOSPLIT, $0-56
	MOVQ  moves_base+0(FP), SI
	MOVQ  moves_len+8(FP), CX
	MOVQ  columns_base+24(FP), DI
	MOVQ  leaves+48(FP), DX
	VPXOR Y0, Y0, Y0
	VPXOR Y1, Y1, Y1
	VPXOR Y2, Y2, Y2
	VPXOR Y3, Y3, Y3
	TESTQ CX, CX
	JZ    done

	PCALIGN $32

next:
	LOAD_MOVE
	APPLY_MOVE(0, Y0)
	APPLY_MOVE(32, Y1)
	APPLY_MOVE(64, Y2)
	APPLY_MOVE(96, Y3)
	DECQ CX
	JNZ  next

done:
	VMOVDQU Y0, 0(DX)
	VMOVDQU Y1, 32(DX)
	VMOVDQU Y2, 64(DX)
	VMOVDQU Y3, 96(DX)
	VZEROUPPER
	RET

// func moveVector(moves []move, columns []byte, leaves *block)
TEXT ·moveVector(SB), NOSPLIT, $0-56
	MOVQ  moves_base+0(FP), SI
	MOVQ  moves_len+8(FP), CX
	MOVQ  columns_base+24(FP), DI
	MOVQ  leaves+48(FP), DX
	VPXOR Y0, Y0, Y0
	TESTQ CX, CX
	JZ    done

	PCALIGN $32

next:
	LOAD_MOVE
	APPLY_MOVE(0, Y0)
	DECQ CX
	JNZ  next

done:
	VMOVDQU Y0, 0(DX)
	VZEROUPPER
	RET
