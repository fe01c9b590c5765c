package boltzmann

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/boltzmann/boltzmann/"

// mayImport lists, for each public package, the public packages that it may
// depend on, directly or through internal ones. Imports run one way: algorithms
// know no model, and models do not know one another. No package may import figure.
var mayImport = map[string]string{
	"ebm":                "",
	"ebm/optim":          "",
	"ebm/autodiff":       "ebm",
	"posterior":          algorithms + "ebm/autodiff tempering/bayes",
	"ebm/ebmtest":        "ebm",
	"thermo":             "ebm",
	"sampler/diagnose":   "ebm",
	"sampler":            contracts + "sampler/diagnose",
	"tempering":          contracts + "sampler sampler/diagnose",
	"tempering/bayes":    algorithms,
	"tempering/singular": algorithms + "tempering/bayes",
	"rbm":                algorithms,
	"rbm/cascade":        algorithms + "rbm dataset",
	"rbm/protein":        algorithms + "rbm dataset",
	"rbm/table":          algorithms + "rbm dataset",
	"dbm":                algorithms,
	"cayley":             algorithms,
	"dataset":            "ebm",
	"mnist":              "ebm dataset",
	"figure":             algorithms + "rbm rbm/cascade cayley dataset",
}

const (
	contracts  = "ebm ebm/optim thermo "
	algorithms = contracts + "sampler sampler/diagnose tempering "
)

// lightModules are all that a user's program may come to link, unless it imports
// figure.
var lightModules = []string{
	"github.com/gabriel-vasile/mimetype",
	"github.com/x448/float16",
	"golang.org/x/exp/constraints",
	"golang.org/x/sys/cpu",
	"golang.org/x/text/",
	"golang.org/x/tools/container/",
	"gonum.org/v1/gonum/",
}

// isInternal reports whether Go keeps the package from other modules.
func isInternal(path string) bool {
	return slices.Contains(strings.Split(path, "/"), "internal")
}

func TestImportRules(t *testing.T) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...").Output()
	require.NoError(t, err)
	isExample := func(name string) bool { return name == "examples" || strings.HasPrefix(name, "examples/") }
	private := func(name string) bool { return isInternal(name) || isExample(name) }
	var checked int
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		name, below := strings.CutPrefix(paths[0], module)
		if !isExample(name) {
			assert.NotContains(t, paths[1:], module+"figure", "%s imports it", name)
		}
		if !below || private(name) {
			continue
		}
		require.Contains(t, mayImport, name, "a new package needs a place in the order")
		checked++
		for _, path := range paths[1:] {
			host, _, _ := strings.Cut(path, "/")
			if dependency, ours := strings.CutPrefix(path, module); ours && !private(dependency) {
				assert.Contains(t, strings.Fields(mayImport[name]), dependency, "%s imports it", name)
			} else if !ours && strings.Contains(host, ".") && name != "figure" {
				light := slices.ContainsFunc(lightModules, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
				assert.True(t, light, "%s links %s", name, path)
			}
		}
	}
	assert.Equal(t, len(mayImport), checked)
}

// An example must build after its folder alone is copied into another module.
func TestExamplesImportOnlyPublicPackages(t *testing.T) {
	const format = `{{.ImportPath}} {{join .Imports " "}} {{join .TestImports " "}} {{join .XTestImports " "}}`
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", format, "./examples/...").Output()
	require.NoError(t, err)
	require.Contains(t, string(listing), module+"examples/mnist ")
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		for _, path := range paths[1:] {
			assert.False(t, isInternal(path) || strings.HasPrefix(path, module+"examples"), "%s imports %s", paths[0], path)
		}
	}
}

func TestExamplesKeepEarlierResults(t *testing.T) {
	programs, err := filepath.Glob("examples/*/main.go")
	require.NoError(t, err)
	require.NotEmpty(t, programs)
	for _, path := range programs {
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.True(t, strings.Contains(string(source), "ebm.PrepareOutput(*out"), "%s must make its folder with ebm.PrepareOutput", path)
	}
}
