package protein_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/rbm"
	"github.com/boltzmann/boltzmann/rbm/protein"
)

const alphabet = "AC-V"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

// random has 4 sites and 3 hidden units.
func random(kind rbm.Kind, seed uint64) *rbm.Model {
	rng, values := rand.New(rand.NewPCG(seed, 0)), make([]float64, 16*3+16+3)
	for i := range values {
		values[i] = 0.6 * rng.NormFloat64()
	}
	return must(rbm.New(rbm.Layer{Kind: rbm.Categorical, Alphabet: alphabet, Bias: values[48:64]}, rbm.Layer{Kind: kind, Bias: values[64:]}, mat.NewDense(16, 3, values[:48])))
}

// logWeight is log p up to a constant, averaged over the models.
func logWeight(e protein.Ensemble, sequence string) (mean float64) {
	var x []float64
	for _, letter := range sequence {
		x = append(x, float64(strings.IndexRune(alphabet, letter)))
	}
	for _, m := range e {
		mean -= m.FreeEnergy(x) / float64(len(e))
	}
	return mean
}

var (
	pair      = protein.Ensemble{random(rbm.Binary, 1), random(rbm.DoubleReLU, 2)}
	reference = protein.Reference{Sequence: "VA-C", Positions: []int{29, 30, 0, 42}}
)

func TestEffectsFollowTheirDefinition(t *testing.T) {
	ratio := func(mutant string) float64 { return logWeight(pair, mutant) - logWeight(pair, "VA-C") }
	plain := reference
	plain.Unpooled = true
	singles := must(pair.SingleMutants(plain))
	for site := range 4 {
		for k := range alphabet {
			assert.InDelta(t, ratio("VA-C"[:site]+alphabet[k:k+1]+"VA-C"[site+1:]), singles.At(site, k), 1e-12)
		}
	}
	assert.InDeltaSlice(t, []float64{ratio("CA-C"), ratio("CA-A"), ratio("V--C"), 0}, must(pair.Effects(plain, "V29C", "V29C:C42A", "A30-", "A30A")), 1e-12)

	first, last := (ratio("AA-C")+ratio("CA-C"))/4, (ratio("VA-A")+ratio("VA-V"))/4
	assert.InDeltaSlice(t, []float64{ratio("CA-C") + first, ratio("CA-A") + first + last, 0}, must(pair.Effects(reference, "V29C", "c42a; V29C", "A30A")), 1e-12)
	assert.InDeltaSlice(t, []float64{ratio("AA-C") + first, ratio("CA-C") + first, ratio("-A-C") + first, 0}, must(pair.SingleMutants(reference)).RawRowView(0), 1e-12)
}

func TestMutantsAreNumberedAsTheHeaderSays(t *testing.T) {
	family := must(dataset.DecodeFASTA(strings.NewReader(">wild/24-29\nvVAcAC\n>other\n.CA.-C\n"), dataset.FASTASettings{Alphabet: alphabet, DropInsertions: true}))
	got := must(pair.Effects(protein.Reference{Sequence: family.Sequence(0), Positions: family.Positions, Unpooled: true}, "A28V"))
	assert.InDelta(t, logWeight(pair, "VAVC")-logWeight(pair, "VAAC"), got[0], 1e-12)
}

func TestBadInputIsExplained(t *testing.T) {
	effect := func(mutant string) error { return errorOf(pair.Effects(reference, mutant)) }
	design := func(s protein.DesignSettings) error { return errorOf(protein.Design(t.Context(), pair[0], s)) }
	for want, err := range map[string]error{
		"has V at position 29, not A":       effect("A29C"),
		"no site has the position 31":       effect("A31C"),
		"changes position 29 twice":         effect("V29C:V29A"),
		`"29C" is not a substitution`:       effect("29C"),
		`"W" is not in the alphabet`:        effect("V29W"),
		"a stop codon":                      effect("V29*"),
		"has no substitution":               effect(""),
		"has 0 Positions for 4 letters":     errorOf(pair.Effects(protein.Reference{Sequence: "VA-C"}, "V1C")),
		"has 3 letters and the models have": errorOf(pair.SingleMutants(protein.Reference{Sequence: "VAC"})),
		"the ensemble has no models":        errorOf(protein.Ensemble{}.SingleMutants(reference)),
		"the family has 8 sites":            errorOf(pair.Contacts(t.Context(), coupledFamily(10), nil)),
		"holds column 4":                    design(protein.DesignSettings{Sites: map[int]byte{4: 'A'}}),
		"no value of a binary unit":         design(protein.DesignSettings{Hidden: map[int]float64{0: 0.5}}),
		"Forbidden letter 'c'":              design(protein.DesignSettings{Forbidden: "c"}),
		"4 sites and 1 letters":             design(protein.DesignSettings{Forbidden: "AC-"}),
	} {
		assert.ErrorContains(t, err, want)
	}
}

// With Gaussian hidden units the model is pairwise, so its epistasis is the same in every background.
func TestCouplingsAreTheEpistasisOfAPairwiseModel(t *testing.T) {
	e := protein.Ensemble{random(rbm.Gaussian, 3), random(rbm.Gaussian, 4)}
	family := &dataset.Alignment{Data: dataset.NewBytes(3, 4, []uint8{0, 0, 0, 0, 1, 1, 1, 1, 3, 3, 3, 3}), Alphabet: alphabet}
	contacts := must(e.Contacts(t.Context(), family, nil))
	j := contacts.Couplings(1, 3)
	want := logWeight(e, "ACAV") - logWeight(e, "ACAA") - logWeight(e, "AAAV") + logWeight(e, "AAAA")
	assert.InDelta(t, want, j.At(1, 3)-j.At(1, 0)-j.At(0, 3)+j.At(0, 0), 1e-5)
	assert.InDelta(t, 0, floats.Sum(j.RawRowView(2)), 1e-5)

	// The three letters are equally frequent, so the norm is their doubly centred couplings' over 3.
	var squares float64
	letters := []int{0, 1, 3}
	for _, a := range letters {
		for _, b := range letters {
			var centered float64
			for _, c := range letters {
				for _, d := range letters {
					centered += (j.At(a, b) - j.At(a, d) - j.At(c, b) + j.At(c, d)) / 9
				}
			}
			squares += centered * centered
		}
	}
	norms := mat.DenseCopyOf(contacts.Norms)
	assert.InDelta(t, math.Sqrt(squares)/3, norms.At(3, 1), 1e-5)
	assert.InDelta(t, norms.At(1, 3)-floats.Sum(norms.RawRowView(1))/3*floats.Sum(norms.RawRowView(3))/3/(mat.Sum(norms)/12), contacts.Scores.At(1, 3), 1e-12)
}

// coupledFamily has 8 sites. Site 6 mostly copies site 1, and site 3 is mostly A.
func coupledFamily(n int) *dataset.Alignment {
	rng, letters := rand.New(rand.NewPCG(1, 1)), make([]uint8, 8*n)
	for row := range slices.Chunk(letters, 8) {
		for site := range row {
			row[site] = uint8(rng.IntN(4))
		}
		if rng.Float64() < 0.8 {
			row[6] = row[1]
		}
		if rng.Float64() < 0.9 {
			row[3] = 0
		}
	}
	return &dataset.Alignment{Data: dataset.NewBytes(n, 8, letters), Alphabet: alphabet}
}

func TestAnEnsembleFindsWhatWasPlanted(t *testing.T) {
	family, weights := coupledFamily(2000), slices.Repeat([]float64{1}, 2000)
	e := must(protein.Train(t.Context(), family, protein.TrainSettings{Models: 3, Hidden: 16, RowWeights: weights}))
	scores := mat.DenseCopyOf(must(e.Contacts(t.Context(), family, weights)).Scores)
	assert.Equal(t, 1*8+6, floats.MaxIdx(scores.RawMatrix().Data))

	effects := must(e.SingleMutants(protein.Reference{Sequence: "AAAAAAAA", Unpooled: true}))
	assert.InDelta(t, math.Log(0.025/0.925), effects.At(3, 1), 0.6, "4 standard errors of 50 rows")
	assert.InDelta(t, 0, effects.At(0, 1), 0.26, "4 standard errors of 500 rows")

	motif := must(protein.Motifs(e[0]))[0]
	assert.Greater(t, math.Hypot(mat.Norm(motif.Weights.RowView(1), 2), mat.Norm(motif.Weights.RowView(6), 2)), 0.99*motif.Norm, "the unit is sparse")
}

func TestCancelledTrainingKeepsTheFinishedModels(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	e, err := protein.Train(ctx, coupledFamily(50), protein.TrainSettings{Hidden: 2, Updates: 100, Observer: func(p ebm.Progress) {
		if p.Done > 220 {
			cancel()
		}
	}})
	require.ErrorIs(t, err, context.Canceled)
	assert.Len(t, e, 2)
}

func TestDesignMatchesEnumeration(t *testing.T) {
	const n, temperature = 20_000, 0.6
	m := pair[0]
	designed := must(protein.Design(t.Context(), m, protein.DesignSettings{
		Count: n, Temperature: temperature, Sites: map[int]byte{1: 'C'}, Hidden: map[int]float64{2: 1}, Forbidden: "-C",
	}))
	counts := map[string]float64{}
	for row := range n {
		counts[designed.Sequence(row)]++
	}
	want, total := map[string]float64{}, 0.0
	for state := range 32 {
		bit := func(k int) float64 { return float64(state >> k & 1) }
		x := []float64{3 * bit(0), 1, 3 * bit(1), 3 * bit(2), bit(3), bit(4), 1}
		weight := math.Exp(-m.Energy(x) / temperature)
		want[string([]byte{alphabet[int(x[0])], 'C', alphabet[int(x[2])], alphabet[int(x[3])]})] += weight
		total += weight
	}
	for sequence := range counts {
		assert.Contains(t, want, sequence)
	}
	for sequence, weight := range want {
		assert.InDelta(t, n*weight/total, counts[sequence], 4*math.Sqrt(n*weight/total)+1, sequence)
	}
}

// Half of the weight lies on one of 5,000 rows, and it must count wherever it stands.
func TestContactsOfALargeFamilyDoNotDependOnItsOrder(t *testing.T) {
	norms := func(heavy int) *mat.SymDense {
		letters, weights := make([]uint8, 4*5000), slices.Repeat([]float64{1}, 5000)
		copy(letters[4*heavy:], []uint8{3, 1, 3, 1})
		weights[heavy] = 4999
		c := must(pair.Contacts(t.Context(), &dataset.Alignment{Data: dataset.NewBytes(5000, 4, letters), Alphabet: alphabet}, weights))
		assert.Zero(t, mat.Norm(c.Couplings(2, 2), 1))
		return c.Norms
	}
	assert.True(t, mat.EqualApprox(norms(0), norms(1), 1e-3))
}
