package protein_test

import (
	"context"
	"fmt"
	"log"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/rbm/protein"
)

func Example() {
	ctx := context.Background()
	family, err := dataset.ReadFASTA("family.a2m", dataset.FASTASettings{DropInsertions: true, UnknownAsGap: true})
	if err != nil {
		log.Fatal(err)
	}
	ensemble, err := protein.Train(ctx, family, protein.TrainSettings{})
	if err != nil {
		log.Fatal(err)
	}
	wild := protein.Reference{Sequence: family.Sequence(0), Positions: family.Positions}
	fmt.Println(ensemble.Effects(wild, "V29C", "V29C:A42G"))

	designed, err := protein.Design(ctx, ensemble[1], protein.DesignSettings{Forbidden: "-C"})
	if err != nil {
		log.Fatal(err)
	}
	if err := dataset.WriteFASTA("designed.fasta", designed.Data, designed.Alphabet, designed.Names); err != nil {
		log.Fatal(err)
	}
}
