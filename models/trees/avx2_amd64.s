#include "go_asm.h"
#include "textflag.h"

// In the functions that move rows, SI points to the next move, CX counts the moves that are left, and DI points to the columns.

// LOAD_MOVE puts the offset of the next move's column in AX, and spreads its level, from and to over Y13 to Y15.
#define LOAD_MOVE \
	MOVL         move_column(SI), AX \
	VPBROADCASTD move_level(SI), Y13 \
	VPBROADCASTD move_from(SI), Y14  \
	VPBROADCASTD move_to(SI), Y15    \
	ADDQ         $move__size, SI

// MOVE_ROWS applies the loaded move to the 32 rows whose bytes are in Y4, and whose leaves are in a register.
#define MOVE_ROWS(leaves) \
	VPCMPGTB  Y13, Y4, Y4     \
	VPCMPEQB  Y14, leaves, Y5 \
	VPAND     Y4, Y5, Y4      \
	VPBLENDVB Y4, Y15, leaves, leaves

// BY_THRESHOLD moves the rows at an offset in the block, if no column has sets.
#define BY_THRESHOLD(offset, leaves) \
	VMOVDQU offset(DI)(AX*1), Y4 \
	MOVE_ROWS(leaves)

// BY_MASK moves them in any case, with the move's mask in Y12.
#define BY_MASK(offset, leaves) \
	VPAND offset(DI)(AX*1), Y12, Y4 \
	MOVE_ROWS(leaves)

// START puts every row in leaf 0, and sets the zero flag if there are no moves.
#define START \
	VPXOR Y0, Y0, Y0 \
	VPXOR Y1, Y1, Y1 \
	VPXOR Y2, Y2, Y2 \
	VPXOR Y3, Y3, Y3 \
	TESTQ CX, CX

// FINISH stores the leaves at DX.
#define FINISH \
	VMOVDQU Y0, 0(DX)  \
	VMOVDQU Y1, 32(DX) \
	VMOVDQU Y2, 64(DX) \
	VMOVDQU Y3, 96(DX) \
	VZEROUPPER

// func moveBlock(moves []move, columns []byte, leaves *[blockRows]byte)
TEXT ·moveBlock(SB), NOSPLIT, $0-56
	MOVQ moves_base+0(FP), SI
	MOVQ moves_len+8(FP), CX
	MOVQ columns_base+24(FP), DI
	MOVQ leaves+48(FP), DX
	START
	JZ   done
	PCALIGN $32

next:
	VPBROADCASTD move_mask(SI), Y12
	LOAD_MOVE
	BY_MASK(0, Y0)
	BY_MASK(32, Y1)
	BY_MASK(64, Y2)
	BY_MASK(96, Y3)
	DECQ CX
	JNZ  next

done:
	FINISH
	RET

// func moveBlockByThresholds(moves []move, columns []byte, leaves *[blockRows]byte)
TEXT ·moveBlockByThresholds(SB), NOSPLIT, $0-56
	MOVQ moves_base+0(FP), SI
	MOVQ moves_len+8(FP), CX
	MOVQ columns_base+24(FP), DI
	MOVQ leaves+48(FP), DX
	START
	JZ   done
	PCALIGN $32

next:
	LOAD_MOVE
	BY_THRESHOLD(0, Y0)
	BY_THRESHOLD(32, Y1)
	BY_THRESHOLD(64, Y2)
	BY_THRESHOLD(96, Y3)
	DECQ CX
	JNZ  next

done:
	FINISH
	RET

// func moveVector(moves []move, columns []byte, leaves *[blockRows]byte)
TEXT ·moveVector(SB), NOSPLIT, $0-56
	MOVQ moves_base+0(FP), SI
	MOVQ moves_len+8(FP), CX
	MOVQ columns_base+24(FP), DI
	MOVQ leaves+48(FP), DX
	START
	JZ   done
	PCALIGN $32

next:
	VPBROADCASTD move_mask(SI), Y12
	LOAD_MOVE
	BY_MASK(0, Y0)
	DECQ CX
	JNZ  next

done:
	FINISH
	RET

// DESCEND moves a node of the tree of bounds, at DI, to its child on the side of the key at an offset from SI.
#define DESCEND(offset, node) \
	MOVQ (DI)(node*8), AX \
	CMPQ AX, offset(SI)   \
	ADCQ node, node

// STORE_BIN stores the position of a node among the leaves, which number CX, at an offset from AX.
#define STORE_BIN(offset, node) \
	SUBQ CX, node \
	MOVL node, offset(AX)

// func searchByEights(bins *[blockRows]uint32, keys *[blockRows]uint64, bounds []uint64, rows int)
TEXT ·searchByEights(SB), NOSPLIT, $0-48
	MOVQ keys+8(FP), SI
	MOVQ bounds_base+16(FP), DI
	MOVQ bounds_len+24(FP), CX

eight:
	MOVL $1, BX
	MOVL $1, DX
	MOVL $1, R8
	MOVL $1, R9
	MOVL $1, R10
	MOVL $1, R11
	MOVL $1, R12
	MOVL $1, R13

level:
	DESCEND(0, BX)
	DESCEND(8, DX)
	DESCEND(16, R8)
	DESCEND(24, R9)
	DESCEND(32, R10)
	DESCEND(40, R11)
	DESCEND(48, R12)
	DESCEND(56, R13)
	CMPQ BX, CX
	JB   level

	MOVQ bins+0(FP), AX
	STORE_BIN(0, BX)
	STORE_BIN(4, DX)
	STORE_BIN(8, R8)
	STORE_BIN(12, R9)
	STORE_BIN(16, R10)
	STORE_BIN(20, R11)
	STORE_BIN(24, R12)
	STORE_BIN(28, R13)
	ADDQ $32, bins+0(FP)
	ADDQ $64, SI
	SUBQ $8, rows+40(FP)
	JG   eight
	RET

// ADD_TREE adds the leaves of one tree to four rows: two in X0, and two in X1. SI points to the first tree's leaves for those rows.
#define ADD_TREE(tree, values) \
	MOVL    (tree*const_blockRows)(SI), AX \
	MOVBLZX AL, BX                         \
	MOVBLZX AH, DX                         \
	SHRL    $16, AX                        \
	VMOVSD  (values)(BX*8), X2             \
	VMOVHPD (values)(DX*8), X2, X2         \
	MOVBLZX AL, BX                         \
	SHRL    $8, AX                         \
	VMOVSD  (values)(BX*8), X3             \
	VMOVHPD (values)(AX*8), X3, X3         \
	VADDPD  X2, X0, X0                     \
	VADDPD  X3, X1, X1

// func addLeavesByFours(sums *[blockRows]float64, leaves *[treesPerSum][blockRows]byte, trees *[treesPerSum]compiledTree, rows int)
TEXT ·addLeavesByFours(SB), NOSPLIT, $0-32
	MOVQ sums+0(FP), DI
	MOVQ leaves+8(FP), SI
	MOVQ trees+16(FP), AX
	MOVQ rows+24(FP), CX
	MOVQ (0*compiledTree__size+compiledTree_values)(AX), R8
	MOVQ (1*compiledTree__size+compiledTree_values)(AX), R9
	MOVQ (2*compiledTree__size+compiledTree_values)(AX), R10
	MOVQ (3*compiledTree__size+compiledTree_values)(AX), R11

four:
	VMOVUPD (DI), X0
	VMOVUPD 16(DI), X1
	ADD_TREE(0, R8)
	ADD_TREE(1, R9)
	ADD_TREE(2, R10)
	ADD_TREE(3, R11)
	VMOVUPD X0, (DI)
	VMOVUPD X1, 16(DI)
	ADDQ    $32, DI
	ADDQ    $4, SI
	SUBQ    $4, CX
	JG      four
	RET
