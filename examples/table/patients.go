package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

// inventPatients returns a table in which one cell in ten is missing. Its 100th row is
// a retired child with a very high blood pressure.
func inventPatients() string {
	rng, lines := rand.New(rand.NewPCG(1, 1)), []string{"age,work,smoker,systolic,cigarettes,treatment"}
	for range 1000 {
		age, work, smoker, cigarettes, treatment := 10+rng.IntN(75), "employed", "no", 0, "none"
		if years := age + rng.IntN(7); years < 25 {
			work = "student"
		} else if years > 67 {
			work = "retired"
		}
		if age > 16 && rng.IntN(4) == 0 {
			smoker, cigarettes = "yes", 1+int(10*rng.ExpFloat64())
		}
		systolic := math.Round(100 + 0.6*float64(age) + 0.5*float64(cigarettes) + 7*rng.NormFloat64())
		if risk := systolic + 5*rng.NormFloat64(); risk > 135 {
			treatment = map[bool]string{false: "diet", true: "tablets"}[risk > 148]
		}
		cells := []string{fmt.Sprint(age), work, smoker, fmt.Sprint(systolic), fmt.Sprint(cigarettes), treatment}
		for j := range cells {
			if rng.IntN(10) == 0 {
				cells[j] = ""
			}
		}
		lines = append(lines, strings.Join(cells, ","))
	}
	lines[100] = "11,retired,no,210,0,none"
	return strings.Join(lines, "\n") + "\n"
}
