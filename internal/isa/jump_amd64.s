//go:build !purego

#include "textflag.h"

TEXT ·jump(SB), NOSPLIT, $0-16
	MOVQ code+8(FP), AX
	JMP  AX
