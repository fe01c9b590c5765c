package main

import (
	"context"
	"errors"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/boltzmann/boltzmann/cayley"
	"github.com/boltzmann/boltzmann/dbm"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/rbm"
	"github.com/boltzmann/boltzmann/tempering/bayes"
)

// model is an energy with an exact way to the variance of that energy.
type model struct {
	name      string
	energy    ebm.Energy
	varEnergy func(beta float64) (float64, error)
}

func (m model) heatCapacity(beta float64) (float64, error) {
	variance, err := m.varEnergy(beta)
	return beta * beta * variance, err
}

func allModels(ctx context.Context) ([]model, error) {
	rng := rand.New(rand.NewPCG(1, 2))
	normals := func(n int) []float64 {
		x := make([]float64, n)
		for i := range x {
			x[i] = rng.NormFloat64()
		}
		return x
	}
	restricted, rbmErr := rbm.New(rbm.Layer{Bias: normals(8)}, rbm.Layer{Bias: normals(4)}, mat.NewDense(8, 4, normals(8*4)))
	monotone, dbmErr := dbm.New(dbm.Dense(4, -0.5, dbm.Tier{Groups: 7, States: 3}), dbm.Parameters{Weights: normals(4 * 21), Bias: normals(21)})
	tree, treeErr := binaryTree(ctx)
	posterior, bayesErr := normalMean([]float64{1.2, 0.4, 2.1, 1.6, 0.9})
	return []model{enumerated("RBM", restricted), enumerated("monotone DBM", monotone), tree, posterior},
		errors.Join(rbmErr, dbmErr, treeErr, bayesErr)
}

func enumerated(name string, e ebm.Energy) model {
	return model{name, e, func(beta float64) (float64, error) {
		exact, err := ebm.Enumerate(e, beta)
		if err != nil {
			return 0, err
		}
		return exact.VarEnergy, nil
	}}
}

// binaryTree is solved by belief propagation.
func binaryTree(ctx context.Context) (model, error) {
	parents, err := cayley.Ball(2, 2)
	if err != nil {
		return model{}, err
	}
	tree, err := cayley.NewTree(cayley.Additive, parents, cayley.TreeSettings{Nodes: 3})
	return model{"tree", tree, func(beta float64) (float64, error) {
		beliefs, err := tree.Propagate(ctx, beta, cayley.PropagateSettings{})
		if err != nil {
			return 0, err
		}
		return beliefs.VarEnergy, nil
	}}, err
}

// normalMean is the posterior of the mean of unit normal data under a unit normal
// prior. It is normal at every β.
func normalMean(data []float64) (model, error) {
	posterior, err := bayes.NewPosterior(bayes.Model{
		Dim: 1, Len: len(data),
		LogPrior:      func(theta []float64) float64 { return distuv.UnitNormal.LogProb(theta[0]) },
		LogLikelihood: func(theta []float64, i int) float64 { return distuv.UnitNormal.LogProb(data[i] - theta[0]) },
		DrawPrior:     func(theta []float64, rng *rand.Rand) { theta[0] = rng.NormFloat64() },
	})
	return model{"posterior", posterior, func(beta float64) (float64, error) {
		n := float64(len(data))
		variance := 1 / (1 + beta*n)
		shrinkage := variance * stat.Mean(data, nil)
		return n * n * variance * (variance/2 + shrinkage*shrinkage), nil
	}}, err
}
