package history

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"sync"
)

// Cost is an amount in billionths of a US dollar, so that sums are exact.
// In JSON it is a decimal number of dollars.
type Cost int64

// Dollar is one US dollar.
const Dollar Cost = 1_000_000_000

// The exponent is kept short because big.Rat would compute any power of ten.
var decimal = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?$`)
})

// ParseCost reads a decimal number of dollars, such as "0.25" or "$5", to the nearest billionth.
func ParseCost(text string) (Cost, error) {
	if number := strings.TrimPrefix(strings.TrimSpace(text), "$"); decimal().MatchString(number) {
		if dollars, ok := new(big.Rat).SetString(number); ok {
			units := dollars.Mul(dollars, big.NewRat(int64(Dollar), 1))
			units.Add(units, big.NewRat(1, 2))
			if rounded := new(big.Int).Quo(units.Num(), units.Denom()); rounded.IsInt64() {
				return Cost(rounded.Int64()), nil
			}
		}
	}
	return 0, fmt.Errorf("%q is not an amount of dollars, such as 2.50", text)
}

// String returns the amount in dollars, exactly and without a currency sign.
func (c Cost) String() string {
	text := big.NewRat(int64(c), int64(Dollar)).FloatString(9)
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

// MarshalJSON writes a number of dollars.
func (c Cost) MarshalJSON() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalJSON reads a number of dollars.
func (c *Cost) UnmarshalJSON(data []byte) (err error) {
	if string(data) != "null" {
		*c, err = ParseCost(string(data))
	}
	return err
}
