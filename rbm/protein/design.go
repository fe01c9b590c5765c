package protein

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/rbm"
)

// DesignSettings configures [Design]. The zero value works.
type DesignSettings struct {
	// Count is the number of sequences; 0 means 100.
	Count int
	// Temperature divides the model's energy; 0 means 0.7. At 1 the sequences are as varied
	// as the family. Lower values give likelier ones that are more alike.
	Temperature float64
	// Sites holds columns, counted from 0, at the given letters, which may be Forbidden ones.
	Sites map[int]byte
	// Hidden holds hidden units at the given values, such as 0 or 1 for a binary unit.
	Hidden map[int]float64
	// Forbidden lists letters that no free site may take, such as "-C" for the gap and cysteine.
	Forbidden string
	// Sweeps, unless 0, is the length of each sequence's chain, which bounds the time.
	// Checks that then fail are listed in the result's Notes, and are no error.
	Sweeps int
	Seed   uint64
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never changes a result.
	Workers int
	// Observer, unless nil, is told how far the sampling has come.
	Observer func(ebm.Progress)
}

// Design draws new sequences from a model under the given constraints, which hold exactly.
// [dataset.WriteFASTA] saves them. If the checks of [rbm.Model.Sample] fail, the sequences
// come with an [ebm.UnreliableError]: they then obey the constraints, but subfamilies may
// not have their right shares. Subfamilies lie further apart at a low temperature, so the
// checks can then take minutes.
func Design(ctx context.Context, m *rbm.Model, s DesignSettings) (*dataset.Alignment, error) {
	sites, alphabet, err := Ensemble{m}.shape()
	if err == nil {
		err = cmp.Or(valid.NotNegativeFields(s), s.check(m, sites, alphabet))
	}
	if err != nil {
		return nil, wrap(err)
	}
	var free, allowed []int
	template := make([]uint8, sites)
	for site := range sites {
		if letter, held := s.Sites[site]; held {
			template[site] = uint8(strings.IndexByte(alphabet, letter))
		} else {
			free = append(free, site)
		}
	}
	for state, letter := range alphabet {
		if !strings.ContainsRune(s.Forbidden, letter) {
			allowed = append(allowed, state)
		}
	}
	if len(free) == 0 || len(allowed) < 2 {
		return nil, wrap(fmt.Errorf("the constraints leave %d sites and %d letters to choose from; there must be at least 1 and 2", len(free), len(allowed)))
	}
	constrained, err := s.constrain(m, template, free, allowed)
	if err != nil {
		return nil, wrap(err)
	}
	samples, err := constrained.Sample(ctx, rbm.SampleSettings{Chains: s.Count, Sweeps: s.Sweeps, Seed: s.Seed, Workers: s.Workers, Observer: s.Observer})
	if _, doubtful := errors.AsType[*ebm.UnreliableError](err); err != nil && !doubtful {
		return nil, wrap(err)
	}
	n, _ := samples.Visible.Dims()
	letters, names := slices.Repeat(template, n), make([]string, n)
	for row := range n {
		names[row] = fmt.Sprint("design", row+1)
		for k, state := range samples.Visible.RawRowView(row) {
			letters[row*sites+free[k]] = uint8(allowed[int(state)])
		}
	}
	return &dataset.Alignment{Data: dataset.NewBytes(n, sites, letters), Alphabet: alphabet, Names: names, Notes: samples.Warnings}, wrap(err)
}

func (s DesignSettings) check(m *rbm.Model, sites int, alphabet string) error {
	for _, site := range slices.Sorted(maps.Keys(s.Sites)) {
		if site < 0 || site >= sites {
			return fmt.Errorf("the setting Sites holds column %d, and the columns run from 0 to %d", site, sites-1)
		} else if strings.IndexByte(alphabet, s.Sites[site]) < 0 {
			return fmt.Errorf("the setting Sites holds column %d at %q, which is not in the alphabet %q", site, s.Sites[site], alphabet)
		}
	}
	hidden := m.Hidden()
	for _, unit := range slices.Sorted(maps.Keys(s.Hidden)) {
		if unit < 0 || unit >= len(hidden.Bias) {
			return fmt.Errorf("the setting Hidden holds unit %d, and the units run from 0 to %d", unit, len(hidden.Bias)-1)
		}
		value, values := s.Hidden[unit], m.Values(sites+unit)
		if !valid.Finite(value) || values != nil && !slices.Contains(values, value) || hidden.Kind == rbm.ReLU && value < 0 {
			return fmt.Errorf("the setting Hidden holds unit %d at %g, which is no value of a %s unit", unit, value, hidden.Kind)
		}
	}
	for _, letter := range s.Forbidden {
		if !strings.ContainsRune(alphabet, letter) {
			return fmt.Errorf("the Forbidden letter %q is not in the alphabet %q", letter, alphabet)
		}
	}
	return nil
}

// constrain returns the model of the free sites and the allowed letters. What is held
// moves into the other layer's biases.
func (s DesignSettings) constrain(m *rbm.Model, template []uint8, free, allowed []int) (*rbm.Model, error) {
	visible, hidden, w := m.Visible(), m.Hidden(), m.Weights()
	for _, unit := range slices.Sorted(maps.Keys(s.Hidden)) {
		floats.AddScaled(visible.Bias, s.Hidden[unit], mat.Col(nil, unit, w))
		w.SetCol(unit, make([]float64, len(visible.Bias)))
	}
	for _, site := range slices.Sorted(maps.Keys(s.Sites)) {
		floats.Add(hidden.Bias, w.RawRowView(site*visible.States+int(template[site])))
	}
	var biases, weights []float64
	for _, site := range free {
		for _, state := range allowed {
			unit := site*visible.States + state
			biases, weights = append(biases, visible.Bias[unit]), append(weights, w.RawRowView(unit)...)
		}
	}
	reduced, err := rbm.New(rbm.Layer{Kind: rbm.Categorical, States: len(allowed), Bias: biases}, hidden, mat.NewDense(len(biases), len(hidden.Bias), weights))
	if err != nil {
		return nil, err
	}
	return reduced.Tempered(1 / cmp.Or(s.Temperature, 0.7))
}
