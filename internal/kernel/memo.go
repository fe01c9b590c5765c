package kernel

// Memo remembers the last product of some lanes with a matrix. Between two sweeps
// of a trained model few inputs change, and it is then cheaper to correct the old
// sums than to find new ones. Sums are whole numbers, so the results are the same.
// The zero value is ready for use.
type Memo struct {
	bits [2]Bits // the last input and the one before, transposed as in a selection
	// Unless image is nil, sums holds that product with the given version of its matrix.
	image   *image
	version uint64
	sums    []uint64 // [tile][lane][tileWords]
}

// memoUse says what a product does with its Memo.
type memoUse int

const (
	skipMemo    memoUse = iota // too many inputs change
	startMemo                  // store new sums in it
	correctMemo                // correct its sums
)

// chooseMemo decides how to use the productJob's Memo, given the number of inputs
// that have changed and the cost for each fine tile that it has to beat.
func (job *productJob) chooseMemo(changes int, rival float64) memoUse {
	sel, memo := &job.selection, job.Memo
	if memo == nil {
		return skipMemo
	}
	was, isSame := memo.image, job.previous.shape == sel.bits.shape
	memo.image = nil
	if !isSame || 2*sel.listsCost(changes/2, ceilDiv(job.outputs, fineOutputs), fineStretch) >= rival {
		return skipMemo
	}
	memo.image = &job.direction().fine
	if was == memo.image && memo.version == job.W.version {
		return correctMemo
	}
	memo.version, memo.sums = job.W.version, sized(memo.sums, ceilDiv(job.outputs, fineOutputs)*job.x.lanes*tileWords)
	return startMemo
}
