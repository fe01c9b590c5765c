package dbm

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/internal/train"
)

// teacher turns rows of training data into lessons, by hiding part of each.
type teacher struct {
	layout   *layout
	settings TrainSettings
	labels   []int
	reader   *rowReader
	counts   []float64 // how often the data has each entry

	lessons []lesson
	hidden  []bool
	source  rand.PCG
}

// newTeacher checks all of the data, so that no fault waits for its batch.
func newTeacher(l *layout, data mat.Matrix, labels []int, s TrainSettings) (*teacher, error) {
	e, err := newEvidence(l, data, s.Missing)
	if err != nil {
		return nil, err
	}
	if len(e.variable) != len(l.visible) {
		return nil, fmt.Errorf("dbm: the data has %d columns; training takes the %d visible variables, and the labels apart",
			len(e.variable), len(l.visible))
	}
	if err := l.checkLabels(labels, e.count); err != nil {
		return nil, err
	}
	t := &teacher{layout: l, settings: s, labels: labels, reader: e.reader(),
		counts: make([]float64, l.entries), hidden: make([]bool, len(l.visible))}
	known := make([]int, len(l.variables))
	for row := range e.count {
		if err := t.reader.read(known, row); err != nil {
			return nil, err
		}
		for _, i := range l.visible {
			if known[i] != none {
				t.counts[l.variables[i].entry+known[i]]++
			}
		}
	}
	return t, nil
}

func (l *layout) checkLabels(labels []int, count int) error {
	switch {
	case l.label == none && labels == nil:
		return nil
	case l.label == none:
		return fmt.Errorf("dbm: there are %d labels, but no tier has the role Label; add one, or pass nil", len(labels))
	case len(labels) != count:
		return fmt.Errorf("dbm: there are %d labels for %d rows; give one a row, with −1 where it is unknown", len(labels), count)
	}
	classes := l.variables[l.label].states
	for row, label := range labels {
		if label < none || label >= classes {
			return fmt.Errorf("dbm: the labels: %w", &ebm.DataError{Row: row, Value: float64(label),
				Remedy: fmt.Sprintf("the classes are 0 to %d, and −1 marks an unknown one", classes-1)})
		}
	}
	return nil
}

// prepare returns the lessons of a batch, which are valid until the next call.
func (t *teacher) prepare(batch train.Batch, key stream.Key) ([]lesson, error) {
	for n := len(t.layout.variables); len(t.lessons) < len(batch.Rows); {
		t.lessons = append(t.lessons, lesson{query: query{observed: make([]int, n)}, target: make([]int, n), weight: make([]float64, n)})
	}
	lessons := t.lessons[:len(batch.Rows)]
	t.reader.data = batch.Data
	key.Seed(&t.source)
	for j, row := range batch.Rows {
		observed, target := lessons[j].observed, lessons[j].target
		if err := t.reader.read(observed, row); err != nil {
			return nil, err
		}
		t.drawMask()
		for i := range target {
			target[i] = none
		}
		for column, i := range t.layout.visible {
			// A table, not a branch: random masks defeat prediction.
			choice, h := [2]int{none, observed[i]}, indicator(t.hidden[column])
			target[i], observed[i] = choice[h], choice[1-h]
		}
		if t.layout.label != none {
			target[t.layout.label] = t.labels[row]
		}
	}
	t.weigh(lessons)
	return lessons, nil
}

func (t *teacher) drawMask() {
	if t.settings.Hide != nil {
		clear(t.hidden)
		t.settings.Hide(t.hidden, &t.source)
		return
	}
	threshold := uint64(t.settings.HideRate * (1 << 53))
	for column := range t.hidden {
		t.hidden[column] = t.source.Uint64()>>11 < threshold
	}
}

// weigh shares the loss between the labels and the hidden visible values.
func (t *teacher) weigh(lessons []lesson) {
	l, s := t.layout, t.settings
	// Categories are shifted by one, so that none has a place.
	counts, weights := make([]float64, len(l.values)+1), make([]float64, len(l.values)+1)
	var labelled float64
	for _, row := range lessons {
		for _, i := range l.visible {
			counts[row.target[i]+1]++
		}
		if l.label != none && row.target[l.label] != none {
			labelled++
		}
	}
	var total float64
	for k := 1; k < len(counts); k++ {
		if counts[k] > 0 {
			weights[k] = (1 - s.Balance) / (1 - math.Pow(s.Balance, counts[k]))
			total += counts[k] * weights[k]
		}
	}
	for k := range weights {
		if weights[k] > 0 {
			weights[k] *= (1 - s.LabelWeight) / total
		}
	}
	for _, row := range lessons {
		for _, i := range l.visible {
			row.weight[i] = weights[row.target[i]+1]
		}
		if labelled > 0 {
			row.weight[l.label] = s.LabelWeight / labelled
		}
	}
}
