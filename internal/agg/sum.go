package agg

import (
	"math"
	"math/big"
	"slices"
)

const (
	// A term of hugeFrom or more is kept apart, divided by 2^hugeShift, so that
	// no running total overflows on its way to a result that does not.
	hugeFrom  = 0x1p900
	hugeRoot  = 0x1p450
	hugeShift = 1100

	// exactBits holds any sum of terms and the square of one without rounding.
	exactBits = 1 << 13
)

// An exactSum adds floats without rounding. Two doubles hold nearly every sum
// of real measurements; what falls off their end goes to the residue.
type exactSum struct {
	high, low float64
	residue   *residue
}

type residue struct {
	terms, huge expansion
	// Samples that are not finite are counted, so that they can be taken out again.
	nans, positive, negative int64
}

// An expansion is a sum of terms whose bits do not overlap, smallest first
// (Shewchuk, "Adaptive Precision Floating-Point Arithmetic", 1997).
type expansion []float64

// twoSum returns the rounded sum and what the rounding lost.
func twoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	fromB := sum - a
	return sum, (a - (sum - fromB)) + (b - fromB)
}

// square returns the rounded square and what the rounding lost.
func square(x float64) (product, lost float64) {
	product = float64(x * x) // the conversion forbids fusing
	return product, math.FMA(x, x, -product)
}

func (e *expansion) add(x float64) {
	kept := (*e)[:0]
	for _, term := range *e {
		var lost float64
		if x, lost = twoSum(x, term); lost != 0 {
			kept = append(kept, lost)
		}
	}
	if x != 0 {
		kept = append(kept, x)
	}
	*e = kept
}

func (s *exactSum) spill() *residue {
	if s.residue == nil {
		s.residue = new(residue)
	}
	return s.residue
}

func (s *exactSum) add(values ...float64) {
	high, low := s.high, s.low
	for _, x := range values {
		if !(math.Abs(x) < hugeFrom) {
			s.spill().addExtreme(x)
			continue
		}
		var lost float64
		high, lost = twoSum(high, x)
		if low, lost = twoSum(low, lost); lost != 0 {
			s.spill().terms.add(lost)
		}
	}
	s.high, s.low = high, low
}

func (r *residue) addExtreme(x float64) {
	switch {
	case math.IsNaN(x):
		r.nans++
	case math.IsInf(x, 1):
		r.positive++
	case math.IsInf(x, -1):
		r.negative++
	default:
		r.huge.add(math.Ldexp(x, -hugeShift))
	}
}

// addSquares adds the square of each finite value. The sum of the values
// themselves records the others.
func (s *exactSum) addSquares(values []float64) {
	for _, x := range values {
		switch size := math.Abs(x); {
		case size < hugeRoot:
			s.add(square(x))
		case size <= math.MaxFloat64:
			product, lost := square(math.Ldexp(x, -hugeShift/2))
			s.spill().huge.add(product)
			s.residue.huge.add(lost)
		}
	}
}

// merge adds other times sign, which is 1 or -1.
func (s *exactSum) merge(other *exactSum, sign int64) {
	s.add(float64(sign)*other.high, float64(sign)*other.low)
	if other.residue != nil {
		s.mergeResidue(other.residue, sign)
	}
}

func (s *exactSum) mergeResidue(other *residue, sign int64) {
	r := s.spill()
	for _, term := range other.terms {
		s.add(float64(sign) * term)
	}
	for _, term := range other.huge {
		r.huge.add(float64(sign) * term)
	}
	r.nans += sign * other.nans
	r.positive += sign * other.positive
	r.negative += sign * other.negative
}

// notFinite returns the sum if a sample made it NaN or infinite.
func (s *exactSum) notFinite() (float64, bool) {
	r := s.residue
	switch {
	case r == nil:
		return 0, false
	case r.nans != 0, r.positive != 0 && r.negative != 0, slices.ContainsFunc(r.huge, isNotFinite):
		return math.NaN(), true
	case r.positive != 0:
		return math.Inf(1), true
	case r.negative != 0:
		return math.Inf(-1), true
	}
	return 0, false
}

func isNotFinite(x float64) bool { return !(math.Abs(x) <= math.MaxFloat64) }

// exact returns the sum of the finite samples.
func (s *exactSum) exact() *big.Float {
	total, term := new(big.Float).SetPrec(exactBits), new(big.Float)
	addAll := func(terms ...float64) {
		for _, x := range terms {
			total.Add(total, term.SetFloat64(x))
		}
	}
	if r := s.residue; r != nil {
		addAll(r.huge...)
		total.SetMantExp(total, hugeShift)
		addAll(r.terms...)
	}
	addAll(s.high, s.low)
	return total
}

// value returns the float nearest to the sum.
func (s *exactSum) value() float64 {
	if x, ok := s.notFinite(); ok {
		return x
	}
	if r := s.residue; r == nil || len(r.terms)+len(r.huge) == 0 {
		return s.high + s.low
	}
	x, _ := s.exact().Float64()
	return x
}

// mean returns the sum over n, also where the sum alone overflows.
func (s *exactSum) mean(n int64) float64 {
	if x, ok := s.notFinite(); ok {
		return x
	}
	if x := s.value(); !math.IsInf(x, 0) {
		return x / float64(n)
	}
	return quotient(s.exact(), new(big.Float).SetInt64(n))
}

// variance returns (n Σx² - (Σx)²) / n². The subtraction is exact, so a large
// mean costs no precision.
func variance(n int64, sum, squares *exactSum) float64 {
	_, badSum := sum.notFinite()
	if _, badSquares := squares.notFinite(); badSum || badSquares {
		return math.NaN()
	}
	if n == 1 {
		return 0
	}
	count, total, spread := new(big.Float).SetPrec(exactBits).SetInt64(n), sum.exact(), squares.exact()
	spread.Sub(spread.Mul(spread, count), total.Mul(total, total))
	// Squares below 1e-308 underflow, which can leave the difference negative.
	return max(quotient(spread, count.Mul(count, count)), 0)
}

func quotient(a, b *big.Float) float64 {
	x, _ := new(big.Float).SetPrec(53).Quo(a, b).Float64()
	return x
}
