// Package demo keeps the example programs short: it gives them their common
// flags, progress bars, figures, image grids and summary.json.
//
//	func main() { demo.Main("spins", run) }
//
//	func run(ctx context.Context, env demo.Env) error {
//		result, err := measure(ctx, demo.Size(env, 10000, 100), env.Seed, demo.Bar("sampling"))
//		if err != nil {
//			return err
//		}
//		err = env.Plot("energy.png", demo.Figure{Panels: []demo.Panel{{
//			X:      demo.Axis{Label: "β", Log: true},
//			Y:      demo.Axis{Label: "energy"},
//			Series: []demo.Series{{Label: "sampled", X: result.Betas, Y: result.Means, Err: result.Errors}},
//		}}})
//		if err != nil {
//			return err
//		}
//		return env.Summary(map[string]any{"peak": result.Peak})
//	}
package demo

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

// Env holds the flags that every example takes.
type Env struct {
	Out   string // the folder for results, which exists
	Seed  uint64
	Quick bool
}

// Path returns the path of a file in the output folder.
func (e Env) Path(name string) string { return filepath.Join(e.Out, name) }

// Size returns quick under -quick, and otherwise full.
func Size[T any](e Env, full, quick T) T {
	if e.Quick {
		return quick
	}
	return full
}

// IsSet reports whether the named flag was given on the command line.
func IsSet(name string) bool {
	set := false
	flag.Visit(func(f *flag.Flag) { set = set || f.Name == name })
	return set
}

// Exit statuses, as a shell expects them.
const (
	statusFailed      = 1
	statusUsage       = 2
	statusInterrupted = 130
)

// Main adds -out, -seed and -quick to the flags that the example has already
// declared, parses them, calls run and exits. The first Ctrl-C or SIGTERM
// cancels the context; a second one ends the program at once.
func Main(name string, run func(context.Context, Env) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, name, flag.CommandLine, os.Args[1:], run))
}

// execute returns the exit status, and writes messages to the output of flags.
func execute(ctx context.Context, name string, flags *flag.FlagSet, args []string, run func(context.Context, Env) error) int {
	var env Env
	flags.StringVar(&env.Out, "out", filepath.Join("out", name), "`folder` for the plots and summary.json")
	flags.Uint64Var(&env.Seed, "seed", 1, "seed of the random numbers")
	flags.BoolVar(&env.Quick, "quick", false, "run a small version that takes a few seconds")
	if flags.Parse(args) != nil {
		return statusUsage
	}
	stderr := flags.Output()
	if flags.NArg() > 0 {
		fmt.Fprintf(stderr, "%s: unexpected argument %q; -help lists the flags\n", name, flags.Arg(0))
		return statusUsage
	}
	if err := os.MkdirAll(env.Out, 0o777); err != nil {
		fmt.Fprintf(stderr, "%s: cannot make the folder for -out: %v\n", name, err)
		return statusFailed
	}

	var saved *checkpointed
	switch err := run(ctx, env); {
	case err == nil:
		fmt.Fprintf(stderr, "Results are in %s\n", env.Out)
		return 0
	case errors.As(err, &saved):
		fmt.Fprintf(stderr, "\n%s: %v\n", name, saved)
		return 0
	case errors.Is(err, context.Canceled):
		fmt.Fprintf(stderr, "\n%s: interrupted\n", name)
		return statusInterrupted
	default:
		fmt.Fprintf(stderr, "%s: %s\n", name, strings.TrimPrefix(err.Error(), name+": "))
		return statusFailed
	}
}
