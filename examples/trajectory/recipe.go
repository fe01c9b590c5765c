package main

import (
	"cmp"
)

// recipe is the size of the experiment.
type recipe struct {
	Hidden  int     `json:"hidden"`
	Updates int     `json:"updates"`
	Chains  int     `json:"chains"`
	Sweeps  int     `json:"sweeps"`
	Rate    float64 `json:"rate"`
	Scans   int     `json:"scans"`
}

func newRecipe() recipe {
	r := recipe{Hidden: 8, Updates: 5000, Chains: 500, Sweeps: 2, Rate: 0.04, Scans: 500}
	if *path != "" {
		r = recipe{Hidden: 100, Updates: 2000, Chains: 1000, Sweeps: 2, Rate: 0.02, Scans: 1000}
	}
	if *quick {
		r.Updates, r.Chains, r.Scans = 1000, 200, 100
	}
	return recipe{
		cmp.Or(*hidden, r.Hidden), cmp.Or(*updates, r.Updates), cmp.Or(*chains, r.Chains),
		cmp.Or(*sweeps, r.Sweeps), cmp.Or(*rate, r.Rate), cmp.Or(*scans, r.Scans),
	}
}
