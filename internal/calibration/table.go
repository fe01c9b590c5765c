package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/boltzmann/boltzmann/ebm"
)

// wrongErrors is the number of standard errors beyond which a result is wrong.
const wrongErrors = 4

// table counts results, with a row for each estimator and family of problems.
type table struct{ rows []*row }

type row struct {
	estimator, family     string
	right, refused, wrong int
	// covered counts the answers whose 95% interval holds the truth.
	covered int
	// worst is the largest distance of an answer from the truth.
	worst float64
}

// record counts what an estimator returned for a problem whose answer is want. An
// [ebm.UnreliableError] is a refusal, and record returns any other error. For a
// result without a standard error, such as a solver's, pass the promised tolerance
// divided by wrongErrors as got.StdErr.
func (t *table) record(estimator, family string, got ebm.Estimate, want float64, err error) error {
	_, refused := errors.AsType[*ebm.UnreliableError](err)
	if err != nil && !refused {
		return fmt.Errorf("%s on a problem of the family %q: %w", estimator, family, err)
	}
	r := t.row(estimator, family)
	if refused {
		r.refused++
		return nil
	}
	distance, rounding := math.Abs(got.Value-want), 1e-9*max(math.Abs(want), 1)
	if distance <= wrongErrors*got.StdErr+rounding {
		r.right++
	} else {
		r.wrong++
	}
	if distance <= 1.96*got.StdErr+rounding {
		r.covered++
	}
	r.worst = max(r.worst, distance)
	return nil
}

func (t *table) row(estimator, family string) *row {
	i := slices.IndexFunc(t.rows, func(r *row) bool { return r.estimator == estimator && r.family == family })
	if i < 0 {
		i, t.rows = len(t.rows), append(t.rows, &row{estimator: estimator, family: family})
	}
	return t.rows[i]
}

// String returns the table in Markdown, with the rows of each estimator together.
func (t *table) String() string {
	var estimators []string
	for _, r := range t.rows {
		if !slices.Contains(estimators, r.estimator) {
			estimators = append(estimators, r.estimator)
		}
	}
	var b strings.Builder
	b.WriteString("| estimator | problems | right | refused | wrong | within the 95% interval | largest error |\n|---|---|--:|--:|--:|--:|--:|\n")
	for _, estimator := range estimators {
		for _, r := range t.rows {
			if r.estimator == estimator {
				fmt.Fprintf(&b, "| %s | %s | %d | %d | %d | %d | %.2g |\n", r.estimator, r.family, r.right, r.refused, r.wrong, r.covered, r.worst)
			}
		}
	}
	return b.String()
}
