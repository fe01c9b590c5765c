// Cluster splits annealed importance sampling and replica exchange on a spin
// glass over the processes of an MPI or Slurm job. The processes never talk to
// one another: each saves its range of chains, and a last step merges the files.
//
//	mpirun -np 4 ./cluster -out results
//	./cluster -merge -out results
//
// Without a launcher it runs all the chains itself, to the same result.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/demo"
	"github.com/boltzmann/boltzmann/tempering"
)

const (
	coldest        = 2.0
	aisChains      = 250
	exchangeChains = 10
)

var merge = flag.Bool("merge", false, "merge the parts that a job has saved in the -out folder")

func main() { demo.Main("cluster", run) }

func run(ctx context.Context, env demo.Env) error {
	if *merge {
		return mergeParts(ctx, env)
	}
	me, err := findProcess(os.Getenv)
	if err != nil {
		return err
	}
	model := newGlass(demo.Size(env, 64, 24), env.Seed)
	annealed, err := anneal(ctx, env, model, me)
	if err != nil {
		return err
	}
	exchanged, err := exchange(ctx, env, model, me)
	if err != nil {
		return err
	}
	if !me.launched {
		return report(ctx, env, annealed, exchanged)
	}
	part := fmt.Sprintf("part-%d-of-%d.safetensors", me.rank, me.size)
	if annealed != nil {
		err = annealed.Save(env.Path("ais-" + part))
	}
	if exchanged != nil {
		err = errors.Join(err, exchanged.Save(env.Path("exchange-"+part)))
	}
	return err
}

// anneal and exchange run the process's share of the chains, if it has one.
func anneal(ctx context.Context, env demo.Env, model glass, me process) (*tempering.AISResult, error) {
	first, n := me.share(aisChains)
	if n == 0 {
		return nil, nil
	}
	ladder, err := tempering.NewTemperatures(model, nil, floats.Span(make([]float64, demo.Size(env, 2000, 200)), 0, coldest))
	if err != nil {
		return nil, err
	}
	return tempering.AIS(ctx, ladder, tempering.AISSettings{First: first, Chains: n, Seed: env.Seed, Observer: me.bar("annealing")})
}

func exchange(ctx context.Context, env demo.Env, model glass, me process) (*tempering.Run, error) {
	first, n := me.share(exchangeChains)
	if n == 0 {
		return nil, nil
	}
	// Tuning is a function of the seed, so every process gets the same ladder.
	ladder, err := tempering.Tune(ctx, model, floats.Span(make([]float64, 12), 0, coldest), tempering.TuneSettings{Seed: env.Seed})
	if err != nil {
		return nil, err
	}
	return tempering.Sample(ctx, ladder, nil, tempering.SampleSettings{
		First: first, Chains: n, Scans: demo.Size(env, 4000, 400), Seed: env.Seed, Observer: me.bar("exchanging"),
	})
}

// bar shows the progress of the last rank alone, whose share is never empty.
func (p process) bar(label string) func(ebm.Progress) {
	if p.rank != p.size-1 {
		return nil
	}
	return demo.Bar(label)
}

func mergeParts(ctx context.Context, env demo.Env) error {
	annealed, err := loadAndMerge(env.Out, "ais-part-", aisChains, tempering.LoadAIS, tempering.MergeAIS)
	if err != nil {
		return err
	}
	exchanged, err := loadAndMerge(env.Out, "exchange-part-", exchangeChains, tempering.LoadRun, tempering.MergeRuns)
	if err != nil {
		return err
	}
	return report(ctx, env, annealed, exchanged)
}

func loadAndMerge[R any](dir, prefix string, chains int, load func(string) (R, error), merge func(int, ...R) (R, error)) (whole R, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return whole, err
	}
	var parts []R
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, prefix) && strings.HasSuffix(name, ".safetensors") {
			part, err := load(filepath.Join(dir, name))
			if err != nil {
				return whole, err
			}
			parts = append(parts, part)
		}
	}
	if whole, err = merge(chains, parts...); err != nil {
		return whole, fmt.Errorf("%s*: %w", filepath.Join(dir, prefix), err)
	}
	return whole, nil
}
