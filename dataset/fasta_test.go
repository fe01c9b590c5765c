package dataset

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/reference"
)

const cleanFASTA = ">a one\nACDY-\n>b\nW-EFC\n"

var fastaVariants = []struct {
	content string
	s       FASTASettings
}{
	{content: cleanFASTA},
	{content: gzipped(cleanFASTA)},
	{content: utf16(cleanFASTA, unicode.LittleEndian, unicode.UseBOM)},
	{content: "\ufeff>a one\r\nAC\r\nDY-\r\n\r\n>b \r\nW-E\r\nFC"},
	{content: "; old comment\n>>a one\nacdy.\n> b\nW-e FC\n"},
	{content: ">a one\nACDY-*\n>b\nW-EFC*\n"},
	{content: "#A3M#\n>ss_dssp\nCCHHE\n>ss_pred guess\nCCHHH\n>ss_conf\n98765\n>sa_dssp\nABCDE\n>aa_dssp\nACDY-\n>ss_mine\nHHEE-\n" + cleanFASTA},
	{content: ">a_consensus\nACEYC\n" + cleanFASTA},
	{content: ">a one\nACDY-\n\x00>b\nW-EFC\n\x00"},
	{">a one\nACDYX\n>b\nWbEFC\n", FASTASettings{UnknownAsGap: true}},
	{">a one\nACklDY-\n>b\n.W-EFxC\n", FASTASettings{DropInsertions: true}},
}

func TestFASTAVariantsGiveTheCleanAlignment(t *testing.T) {
	for _, tc := range fastaVariants {
		a, err := DecodeFASTA(strings.NewReader(tc.content), tc.s)
		require.NoError(t, err, tc.content)
		assert.Equal(t, [][]float64{{0, 1, 2, 19, 20}, {18, 20, 3, 4, 1}}, values(a.Data), tc.content)
		assert.Equal(t, Protein, a.Alphabet)
		assert.Equal(t, []string{"a one", "b"}, a.Names)
	}
}

func TestAlphabets(t *testing.T) {
	for _, tc := range []struct {
		sequence string
		s        FASTASettings
		alphabet string
		want     []float64
	}{
		{"GATc-", FASTASettings{}, DNA, []float64{2, 0, 3, 1, 4}},
		{"GAuC-", FASTASettings{}, RNA, []float64{2, 0, 3, 1, 4}},
		{"GATNR", FASTASettings{UnknownAsGap: true, Alphabet: DNA}, DNA, []float64{2, 0, 3, 4, 4}},
		{"GATTU", FASTASettings{UnknownAsGap: true}, DNA, []float64{2, 0, 3, 3, 3}},
		{"GAT", FASTASettings{Alphabet: Protein}, Protein, []float64{5, 0, 16}},
		{"aAb1", FASTASettings{Alphabet: "1AaB"}, "1AaB", []float64{2, 1, 3, 0}},
	} {
		a, err := DecodeFASTA(strings.NewReader(">s\n"+tc.sequence), tc.s)
		require.NoError(t, err)
		assert.Equal(t, tc.alphabet, a.Alphabet)
		assert.Equal(t, [][]float64{tc.want}, values(a.Data))
	}
}

func TestBadFASTANamesThePlace(t *testing.T) {
	for _, tc := range []struct {
		content string
		s       FASTASettings
		want    string
	}{
		{cleanFASTA + ">c\nACD\n", FASTASettings{}, `sequence 3 ("c", line 5) ends at position 3, but sequence 1 ("a one", line 1) at 5`},
		{cleanFASTA + ">c\nACDkkEF\n", FASTASettings{}, "DropInsertions"},
		{cleanFASTA + ">c\nAC\nDXE\n", FASTASettings{}, `sequence 3 ("c", line 5), position 4: 'X' is not in the alphabet`},
		{cleanFASTA + ">c\nACD1E\n", FASTASettings{UnknownAsGap: true}, "position 4: '1'"},
		{cleanFASTA + ">c\nAC–DE\n", FASTASettings{}, "ends at position 7"},
		{cleanFASTA + ">c\n", FASTASettings{}, `sequence 3 ("c", line 5) has no letters`},
		{">a\nACGTNACGT\n", FASTASettings{}, "position 5: 'N' is not in the alphabet ACGT-; set FASTASettings.UnknownAsGap"},
		{">c\nAC–DE\n", FASTASettings{}, "position 3: '–' is not in the alphabet"},
		{"# STOCKHOLM 1.0\na ACD\n", FASTASettings{}, "does not end with //"},
		{"# STOCKHOLM 1.0\na ACD\n//\n# STOCKHOLM 1.0\n", FASTASettings{}, "line 4: the Stockholm file goes on"},
		{"# STOCKHOLM 1.0\na ACD\nb ACD\n\na EF\n//\n", FASTASettings{}, "Stockholm file is damaged"},
		{"CLUSTAL 2.1 multiple sequence alignment\n\na ACD\n", FASTASettings{}, "Clustal"},
		{"ab ACDEF\ncd ACDEF\n", FASTASettings{}, "nor a sequence alone"},
		{"ACDEF\n" + cleanFASTA, FASTASettings{}, "line 2: \">a one\" follows text"},
		{">ss_pred\nCCHHE\n", FASTASettings{}, "no sequences"},
		{"\n\n", FASTASettings{}, "no sequences"},
		{"<html>\n>", FASTASettings{}, "HTML"},
		{gzipped(cleanFASTA)[:30], FASTASettings{}, "cut short"},
		{cleanFASTA, FASTASettings{Alphabet: "ABA"}, "letter 3 of the alphabet"},
		{cleanFASTA, FASTASettings{Alphabet: "AB", UnknownAsGap: true}, "has no gap"},
	} {
		_, err := DecodeFASTA(strings.NewReader(tc.content), tc.s)
		assert.ErrorContains(t, err, tc.want)
	}
}

func sequencesOf(a *Alignment) string {
	all := make([]string, len(a.Names))
	for i := range all {
		all[i] = a.Sequence(i)
	}
	return strings.Join(all, " ")
}

// The first file has the layout of jackhmmer's, and the second that of hmmalign's.
const (
	interleaved = "# STOCKHOLM 1.0\n#=GS q/5-11 DE a query\n\nq/5-11  MK--V\nr       MRWWV\n#=GR r PP 79***\n#=GC RF xx..x\n\n" +
		"q/5-11  LEFI\nr       LE-I\n#=GC RF xxxx\n//\n"
	withoutRF = "# STOCKHOLM 1.0\nq/9-4 mK.VLEF\nr     .RwV.E-\n//\n"
)

func TestFormatsOfAlignments(t *testing.T) {
	for _, tc := range []struct {
		content   string
		drop      bool
		want      string
		positions []int
	}{
		{interleaved, false, "MK--VLEFI MRWWVLE-I", []int{5, 6, 0, 0, 7, 8, 9, 10, 11}},
		{interleaved, true, "MKVLEFI MRVLE-I", []int{5, 6, 7, 8, 9, 10, 11}},
		{withoutRF, true, "KVLEF RV-E-", []int{8, 7, 6, 5, 4}},
		{"MKVLEFIP\nMRVLEY-P\n-KILEFIP\n", false, "MKVLEFIP MRVLEY-P -KILEFIP", []int{1, 2, 3, 4, 5, 6, 7, 8}},
		{">p/24-29 wild type\nhKV-eLE\n>r\n.RVW.LE\n", true, "KV-LE RVWLE", []int{25, 26, 0, 28, 29}},
		{">p/24-29\nKVLE\n", false, "KVLE", nil},
		{">sa_1\nKVLE\n>ss_2\nKVLF\n>aa_3\nKVLW\n", false, "KVLE KVLF KVLW", []int{1, 2, 3, 4}},
		{">a_consensus\nKVLE\n>b_consensus\nKVLF\n", false, "KVLE KVLF", []int{1, 2, 3, 4}},
	} {
		a, err := DecodeFASTA(strings.NewReader(tc.content), FASTASettings{DropInsertions: tc.drop})
		require.NoError(t, err, tc.content)
		assert.Equal(t, tc.want, sequencesOf(a), tc.content)
		assert.Equal(t, tc.positions, a.Positions, tc.content)
	}
}

func TestAminoAcidsNeverBecomeGapsThroughAGuess(t *testing.T) {
	for _, peptide := range []string{"GAGAGSGAGAGS", "GCCNTACGGCCTAAGCNTGAL", "CCNGTACKCT", strings.Repeat("GA", 30) + "S"} {
		_, err := DecodeFASTA(strings.NewReader(">p\n"+peptide), FASTASettings{UnknownAsGap: true})
		assert.ErrorContains(t, err, "set FASTASettings.Alphabet", peptide)
	}
}

// Random families, written in every format, come back whole once the advice of each error is followed.
func TestAdviceOnAlignmentsWorks(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	letters := func(from string, n int) string {
		b := make([]byte, n)
		for j := range b {
			b[j] = from[rng.IntN(len(from))]
		}
		return string(b)
	}
	for trial := range 400 {
		format, sites := trial%4, 20+rng.IntN(20)
		var want []string
		var blocks [2]string
		for i := range 2 + rng.IntN(4) {
			row := "L" + letters(Protein+"X", sites)
			want = append(want, strings.ReplaceAll(row, "X", "-"))
			left, right := row[:9], row[9:]
			switch format {
			case 0:
				blocks[0] += fmt.Sprintf(">s%d\n%s\n%s\n", i, left, strings.ToLower(right))
			case 1:
				blocks[0] += fmt.Sprintf(">ss_conf\n%s\n>s%d\n%s%s%s\n\x00", letters("0123456789", sites), i, left, letters("acdx", i), right)
			case 2:
				blocks[0] += row + "\r\n"
			case 3:
				blocks[0], blocks[1] = blocks[0]+fmt.Sprintf("s%d %s\n", i, left), blocks[1]+fmt.Sprintf("s%d %s\n", i, strings.ReplaceAll(right, "-", "."))
			}
		}
		content := blocks[0]
		if format == 3 {
			content = "# STOCKHOLM 1.0\n" + blocks[0] + "\n" + blocks[1] + "//\n"
		}
		var s FASTASettings
		a, err := DecodeFASTA(strings.NewReader(content), s)
		for ; err != nil; a, err = DecodeFASTA(strings.NewReader(content), s) {
			before := s
			s.DropInsertions = s.DropInsertions || strings.Contains(err.Error(), "; set FASTASettings.DropInsertions")
			s.UnknownAsGap = s.UnknownAsGap || strings.Contains(err.Error(), "; set FASTASettings.UnknownAsGap")
			require.NotEqual(t, before, s, "%v\n%s", err, content)
		}
		require.Equal(t, strings.Join(want, " "), sequencesOf(a), content)
	}
	for content, advice := range map[string]string{">a\nKVlE\n>b\nKV\n": "DropInsertions", ">a\nKVL1\n": "UnknownAsGap"} {
		_, err := DecodeFASTA(strings.NewReader(content), FASTASettings{})
		require.Error(t, err)
		assert.NotContains(t, err.Error(), advice, "it would not help")
	}
}

func TestNumbersOfBetaLactamase(t *testing.T) {
	a, err := ReadFASTA(reference.External(t, "blat/BLAT_ECOLX.a2m.gz"), FASTASettings{DropInsertions: true, UnknownAsGap: true})
	require.NoError(t, err)
	want, err := Read(reference.External(t, "blat/columns.csv"), ReadSettings{})
	require.NoError(t, err)
	assert.Equal(t, strings.Join(want.Labels, ""), a.Sequence(0))
	for j, position := range a.Positions {
		require.Equal(t, want.Data.At(j, 1), float64(position))
	}
}

func TestWriteFASTA(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.fasta")
	m := mat.NewDense(2, 2, []float64{0, 4, 3, 2})
	require.NoError(t, WriteFASTA(path, m, RNA, nil))

	for _, v := range []float64{-1, 5, 0.5, math.NaN()} {
		assert.ErrorAs(t, WriteFASTA(path, mat.NewDense(1, 1, []float64{v}), RNA, nil), new(*ebm.DataError))
	}
	assert.ErrorContains(t, EncodeFASTA(io.Discard, m, RNA, []string{"a"}), "1 names for 2 sequences")
	assert.ErrorContains(t, EncodeFASTA(io.Discard, m, RNA, []string{"a", "b\nc"}), "line break")

	a, err := ReadFASTA(path, FASTASettings{})
	require.NoError(t, err, "the failed writes must leave the first file")
	assert.Equal(t, values(m), values(a.Data))
	assert.Equal(t, []string{"seq1", "seq2"}, a.Names)
	left, _ := filepath.Glob(path + "*")
	assert.Len(t, left, 1)
}

// descendants returns sequences that are each a mutated copy of an earlier one.
func descendants(n, sites, states int) *Bytes {
	rng := rand.New(rand.NewPCG(5, 6))
	m := NewBytes(n, sites, nil)
	for i := 1; i < n; i++ {
		copy(m.RawRow(i), m.RawRow(rng.IntN(i)))
		for range rng.IntN(sites/4 + 2) {
			m.RawRow(i)[rng.IntN(sites)] = uint8(rng.IntN(states))
		}
	}
	return m
}

func TestSequenceWeightsMatchTheDefinition(t *testing.T) {
	for _, tc := range []struct{ n, sites, states, percent int }{
		{1, 3, 2, 80}, {700, 20, 21, 80}, {80, 100, 5, 55}, {80, 64, 256, 90}, {80, 150, 21, 100},
	} {
		m := descendants(tc.n, tc.sites, tc.states)
		want := make([]float64, tc.n)
		for i, a := range m.rows {
			neighbors := 0
			for _, b := range m.rows {
				same := 0
				for j := range a {
					same += int(bit(a[j] == b[j]))
				}
				neighbors += int(bit(100*same >= tc.percent*tc.sites))
			}
			want[i] = 1 / float64(neighbors)
		}
		for _, workers := range []int{1, 2, 7} {
			got, err := SequenceWeights(t.Context(), m, WeightSettings{Identity: float64(tc.percent) / 100, Workers: workers})
			require.NoError(t, err)
			assert.Equal(t, want, got, tc)
		}
	}
}

func TestSequenceWeightsStopAndRefuse(t *testing.T) {
	m := descendants(2000, 30, 21)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := SequenceWeights(ctx, m, WeightSettings{Observer: func(ebm.Progress) { cancel() }})
	assert.ErrorIs(t, err, context.Canceled)
	for _, s := range []WeightSettings{{Identity: 80}, {Identity: -1}, {Identity: math.NaN()}, {Workers: -1}} {
		_, err := SequenceWeights(t.Context(), m, s)
		assert.ErrorContains(t, err, "WeightSettings.")
	}
}

func TestWWDomain(t *testing.T) {
	a, err := ReadFASTA(reference.External(t, "ww/WW_domain_MSA.fasta.gz"), FASTASettings{})
	require.NoError(t, err)
	r, c := a.Data.Dims()
	assert.Equal(t, [2]int{17233, 31}, [2]int{r, c})
	weights, err := SequenceWeights(t.Context(), a.Data, WeightSettings{})
	require.NoError(t, err)
	assert.InDelta(t, 2682.41, floats.Sum(weights), 0.005)
}

func BenchmarkSequenceWeights(b *testing.B) {
	for _, sites := range []int{31, 300} {
		m := descendants(20000, sites, 21)
		b.Run(fmt.Sprint("20000x", sites), func(b *testing.B) {
			for b.Loop() {
				_, err := SequenceWeights(b.Context(), m, WeightSettings{})
				require.NoError(b, err)
			}
		})
	}
}
