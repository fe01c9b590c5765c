//go:build !purego

#include "textflag.h"

TEXT ·jump(SB), NOSPLIT, $0-16
	MOVD code+8(FP), R0
	JMP  (R0)
