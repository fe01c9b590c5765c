package ebm

import (
	"encoding/json"
	"math"
)

// JSONFloat is a number that encoding/json writes as null if it is NaN or
// infinite. A result can be either, such as the standard error of a single chain,
// and as a float64 it would make the whole encoding fail.
type JSONFloat float64

// MarshalJSON implements [json.Marshaler].
func (x JSONFloat) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) {
		return []byte("null"), nil
	}
	return json.Marshal(float64(x))
}

// UnmarshalJSON implements [json.Unmarshaler]. It reads null as NaN.
func (x *JSONFloat) UnmarshalJSON(text []byte) error {
	*x = JSONFloat(math.NaN())
	return json.Unmarshal(text, (*float64)(x))
}
