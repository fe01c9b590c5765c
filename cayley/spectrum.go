package cayley

import (
	"cmp"
	"context"
	"errors"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/valid"
)

var errEigen = errors.New("cayley: an eigenvalue problem did not converge; try another number of nodes")

// eigenvalues returns those of all the matrices by falling modulus, with the
// upper one of a conjugate pair first.
func eigenvalues(matrices ...*mat.Dense) ([]complex128, error) {
	var values []complex128
	for _, a := range matrices {
		var eigen mat.Eigen
		if !valid.Finite(floats.Sum(a.RawMatrix().Data)) || !eigen.Factorize(a, mat.EigenNone) {
			return nil, errEigen
		}
		values = append(values, eigen.Values(nil)...)
	}
	slices.SortFunc(values, func(a, b complex128) int {
		return cmp.Or(cmp.Compare(cmplx.Abs(b), cmplx.Abs(a)), cmp.Compare(imag(b), imag(a)))
	})
	return values, nil
}

// spectrum returns the eigenvalues of the Jacobian of T.
func (ev *evaluation) spectrum(ctx context.Context) ([]complex128, error) {
	return await(ctx, ev.grid, ev.eigenvalues)
}

func (ev *evaluation) eigenvalues() ([]complex128, error) {
	jacobian, _, _ := ev.linearize()
	if ev.even {
		return eigenvalues(block(jacobian, evenBlock), block(jacobian, oddBlock))
	}
	return eigenvalues(jacobian)
}

// growth returns |λ|/limit − 1 for each eigenvalue λ.
func growth(values []complex128, limit float64) []float64 {
	excess := make([]float64, len(values))
	for i, v := range values {
		excess[i] = cmplx.Abs(v)/limit - 1
	}
	return excess
}

// countAbove returns the number of values above the limit.
func countAbove(values []float64, limit float64) int {
	return floats.Count(func(v float64) bool { return v > limit }, values)
}
