package cayley

import (
	"context"
	"math"
)

// briefStates is the most states whose dense algebra takes only a few milliseconds.
const briefStates = 2 * defaultNodes

// await returns the result of some dense algebra on a grid, or the error of ctx as soon
// as that ends. LAPACK cannot be interrupted, so the work then finishes unseen. It must
// call no function of the user's, and the caller must not use its operands again.
func await[T any](ctx context.Context, g *grid, work func() (T, error)) (none T, err error) {
	if g.nodes.states() <= briefStates {
		return work()
	}
	if err := ctx.Err(); err != nil {
		return none, err
	}
	var (
		result  T
		failure error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, failure = work()
	}()
	select {
	case <-done:
		return result, failure
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// nanIfEnded guards a user's function, which may be slow. NaN ends a table of it at once.
func nanIfEnded(ctx context.Context, f func() float64) float64 {
	if ctx.Err() != nil {
		return math.NaN()
	}
	return f()
}
