// Calibration runs the library's estimators, with default settings, on seeded
// problems whose answers are known exactly. It prints a Markdown table of how many
// results are right, refused and wrong, which docs/results.md reproduces.
//
//	go run ./internal/calibration [-small] [study ...]
//
// Each study is one file, whose init function adds it to studies.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
)

// A study records the results of some estimators in a table. Its small version,
// which the tests run, takes a few seconds.
type study func(ctx context.Context, t *table, small bool) error

// studies holds the studies by name.
var studies = map[string]study{}

func main() {
	small := flag.Bool("small", false, "run only the few problems that the tests run")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, flag.Args(), *small); err != nil {
		log.Fatal(err)
	}
}

// run prints the table of the named studies, or of all if there are no names.
func run(ctx context.Context, w io.Writer, names []string, small bool) error {
	all := slices.Sorted(maps.Keys(studies))
	if len(names) == 0 {
		names = all
	}
	for _, name := range names {
		if studies[name] == nil {
			return fmt.Errorf("there is no study %q; choose from %q", name, all)
		}
	}
	var t table
	for _, name := range names {
		log.Printf("running the study %q", name)
		if err := studies[name](ctx, &t, small); err != nil {
			return fmt.Errorf("study %q: %w", name, err)
		}
	}
	_, err := io.WriteString(w, t.String())
	return err
}
