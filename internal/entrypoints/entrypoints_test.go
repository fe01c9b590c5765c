//go:build linux

package entrypoints

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm"
)

const (
	module = "github.com/boltzmann/boltzmann/"
	// memoryCap is the address space that the calls may add to the process.
	memoryCap = 2 << 30
	// A call's context ends after timeAllowed. It must return within patience of processor time.
	timeAllowed = 15 * time.Millisecond
	patience    = time.Second
	// firstTrial is the variable that tells a child process where to start.
	firstTrial = "ENTRYPOINTS_FIRST_TRIAL"
)

// call is a valid call of an entry point, such as "rbm.Model.Sample".
type call struct {
	name     string
	function reflect.Value
	args     []reflect.Value
}

// of describes the call f(args...). The context is left out, nil is the zero value of any
// type, and variadic arguments are one slice.
func of(f any, args ...any) call {
	c := call{function: reflect.ValueOf(f)}
	c.name = strings.NewReplacer(module, "", "(", "", "*", "", ")", "", "-fm", "").Replace(runtime.FuncForPC(c.function.Pointer()).Name())
	for t := range c.function.Type().Ins() {
		arg := reflect.New(t).Elem()
		if t != reflect.TypeFor[context.Context]() {
			if args[0] != nil {
				arg.Set(reflect.ValueOf(args[0]).Convert(t))
			}
			args = args[1:]
		}
		c.args = append(c.args, arg)
	}
	return c
}

// named is for generic functions, whose names the runtime does not give.
func (c call) named(name string) call {
	c.name = name
	return c
}

func (c call) run(ctx context.Context) (err error) {
	args, invoke := slices.Clone(c.args), c.function.Call
	if args[0].Type() == reflect.TypeFor[context.Context]() {
		args[0] = reflect.ValueOf(ctx)
	}
	if c.function.Type().IsVariadic() {
		invoke = c.function.CallSlice
	}
	results := invoke(args)
	err, _ = results[len(results)-1].Interface().(error)
	return err
}

// trials returns the calls that differ from c in one place.
func (c call) trials() (all []call) {
	for i, arg := range c.args {
		for _, m := range mutations(arg) {
			trial := call{fmt.Sprintf("%s, argument %d%s", c.name, i+1, m.change), c.function, slices.Clone(c.args)}
			trial.args[i] = m.value
			all = append(all, trial)
		}
	}
	return all
}

// Running out of memory cannot be recovered from, so child processes make the calls.
func TestBadArguments(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector does not run under a cap on memory")
	}
	if first, err := strconv.Atoi(os.Getenv(firstTrial)); err == nil {
		tryAll(t, first)
		return
	}
	started := regexp.MustCompile(`(?m)^trial (\d+): (.*)\n`)
	for first := 0; ; {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestBadArguments$")
		child.Env = append(os.Environ(), fmt.Sprint(firstTrial, "=", first), "TMPDIR="+t.TempDir(), "GOMAXPROCS=2")
		output, err := child.CombinedOutput()
		if err == nil {
			return
		}
		trials := started.FindAllStringSubmatch(string(output), -1)
		require.NotEmpty(t, trials, "%s", output)
		report := started.ReplaceAllString(string(output), "")
		if strings.Contains(report, "--- FAIL") {
			t.Fatal(report)
		}
		last := trials[len(trials)-1]
		t.Errorf("%s: %s", last[2], summarize(report))
		first, _ = strconv.Atoi(last[1])
		first++
	}
}

// summarize returns the first line of a crash, and the library's first places in its stack.
func summarize(crash string) string {
	message, _, _ := strings.Cut(crash, "\n")
	_, here, _, _ := runtime.Caller(0)
	root := strings.TrimSuffix(here, "internal/entrypoints/entrypoints_test.go")
	places := regexp.MustCompile(`\t`+regexp.QuoteMeta(root)+`\S+`).FindAllString(crash, -1)
	places = slices.DeleteFunc(places, func(place string) bool { return strings.Contains(place, "_test.go") })
	return message + strings.ReplaceAll(strings.Join(places[:min(4, len(places))], ""), "\t"+root, " < ")
}

func tryAll(t *testing.T, first int) {
	t.Chdir(t.TempDir())
	var trials []call
	for _, c := range calls(t) {
		trials = append(trials, c.trials()...)
	}
	var pages int
	_, err := fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), &pages)
	require.NoError(t, err)
	limit := uint64(pages*os.Getpagesize()) + memoryCap
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit}))
	for i := first; i < len(trials); i++ {
		fmt.Printf("trial %d: %s\n", i, trials[i].name)
		ctx, cancel := context.WithTimeout(t.Context(), timeAllowed)
		began, done := processorTime(), make(chan struct{})
		go func() {
			_ = trials[i].run(ctx) // an error is a good answer
			close(done)
		}()
		for running := true; running; {
			select {
			case <-done:
				running = false
			case <-time.After(patience / 10):
				if processorTime()-began > patience {
					fmt.Println("the call does not return")
					_ = pprof.Lookup("goroutine").WriteTo(os.Stdout, 2)
					os.Exit(1)
				}
			}
		}
		cancel()
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// A call that failed anyway would not reach the code that a bad argument breaks.
func TestEveryEntryPointHasAValidCall(t *testing.T) {
	// Without its Mirrors, Download would use the network. Package mnist tests its settings.
	wanted := slices.DeleteFunc(entryPoints(t, "../.."), func(name string) bool { return name == "mnist.Download" })
	t.Chdir(t.TempDir())
	for _, c := range calls(t) {
		err := c.run(t.Context())
		if _, doubtful := errors.AsType[*ebm.UnreliableError](err); !doubtful {
			assert.NoError(t, err, c.name)
		}
		wanted = slices.DeleteFunc(wanted, func(name string) bool { return name == c.name })
	}
	assert.Empty(t, wanted, "add a valid call of each to calls_test.go")
}

// entryPoints lists the exported functions and methods that return an error, and
// have a parameter that can be nil or a number.
func entryPoints(t *testing.T, root string) (names []string) {
	private := regexp.MustCompile(`(^|/)(internal|examples|bench|testdata|\.[^/]+)/|_test\.go$`)
	// These are a model's inner methods, which panic on a slice of the wrong length, as gonum's do.
	inner := []string{"Grad", "BatchGrad", "DrawBase"}
	canBeBad := func(f *ast.Field) bool {
		return !slices.Contains([]string{"context.Context", "string", "[]byte", "bool"}, types.ExprString(f.Type))
	}
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || private.MatchString(path) {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, path), nil, 0)
		if err != nil {
			return err
		}
		for _, declaration := range file.Decls {
			f, ok := declaration.(*ast.FuncDecl)
			if !ok || !f.Name.IsExported() || f.Type.Results == nil || slices.Contains(inner, f.Name.Name) {
				continue
			}
			name, results := f.Name.Name, f.Type.Results.List
			if f.Recv != nil {
				receiver, _, _ := strings.Cut(strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*"), "[")
				name = receiver + "." + name
			}
			if ast.IsExported(name) && types.ExprString(results[len(results)-1].Type) == "error" && slices.ContainsFunc(f.Type.Params.List, canBeBad) {
				names = append(names, filepath.Dir(path)+"."+name)
			}
		}
		return nil
	}))
	require.Contains(t, names, "rbm.Model.Sample")
	return names
}

func must[T any](v T, err error) T {
	if _, doubtful := errors.AsType[*ebm.UnreliableError](err); err != nil && !doubtful {
		panic(err)
	}
	return v
}
