package logql

// RangeOp is a range aggregation, spelled as in a query.
type RangeOp string

// The range aggregations.
const (
	CountOverTime    RangeOp = "count_over_time"
	Rate             RangeOp = "rate"
	RateCounter      RangeOp = "rate_counter"
	BytesOverTime    RangeOp = "bytes_over_time"
	BytesRate        RangeOp = "bytes_rate"
	AbsentOverTime   RangeOp = "absent_over_time"
	SumOverTime      RangeOp = "sum_over_time"
	AvgOverTime      RangeOp = "avg_over_time"
	MinOverTime      RangeOp = "min_over_time"
	MaxOverTime      RangeOp = "max_over_time"
	FirstOverTime    RangeOp = "first_over_time"
	LastOverTime     RangeOp = "last_over_time"
	StddevOverTime   RangeOp = "stddev_over_time"
	StdvarOverTime   RangeOp = "stdvar_over_time"
	QuantileOverTime RangeOp = "quantile_over_time"
)

// VectorOp is a vector aggregation, spelled as in a query.
type VectorOp string

// The vector aggregations.
const (
	Sum        VectorOp = "sum"
	Avg        VectorOp = "avg"
	Min        VectorOp = "min"
	Max        VectorOp = "max"
	Count      VectorOp = "count"
	Stddev     VectorOp = "stddev"
	Stdvar     VectorOp = "stdvar"
	TopK       VectorOp = "topk"
	BottomK    VectorOp = "bottomk"
	ApproxTopK VectorOp = "approx_topk"
	Sort       VectorOp = "sort"
	SortDesc   VectorOp = "sort_desc"
)

// BinaryOp is a binary operator, spelled as in a query.
type BinaryOp string

// The binary operators.
const (
	Or             BinaryOp = "or"
	And            BinaryOp = "and"
	Unless         BinaryOp = "unless"
	Equal          BinaryOp = "=="
	NotEqual       BinaryOp = "!="
	Less           BinaryOp = "<"
	LessOrEqual    BinaryOp = "<="
	Greater        BinaryOp = ">"
	GreaterOrEqual BinaryOp = ">="
	Add            BinaryOp = "+"
	Subtract       BinaryOp = "-"
	Multiply       BinaryOp = "*"
	Divide         BinaryOp = "/"
	Modulo         BinaryOp = "%"
	Power          BinaryOp = "^"
)

// How tightly the binary operators bind, loosest first.
const (
	precedenceOr = iota + 1
	precedenceAnd
	precedenceCompare
	precedenceAdd
	precedenceMultiply
	precedencePower
)

// precedence is 0 for text that is no operator.
func (op BinaryOp) precedence() int {
	switch op {
	case Or:
		return precedenceOr
	case And, Unless:
		return precedenceAnd
	case Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual:
		return precedenceCompare
	case Add, Subtract:
		return precedenceAdd
	case Multiply, Divide, Modulo:
		return precedenceMultiply
	case Power:
		return precedencePower
	}
	return 0
}

// IsSet reports whether op is "and", "or" or "unless".
func (op BinaryOp) IsSet() bool { return op == Or || op == And || op == Unless }

// IsComparison reports whether op compares its operands.
func (op BinaryOp) IsComparison() bool { return op.precedence() == precedenceCompare }
