package expression

import (
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/types"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

// goTypes maps each type of the rule language to the Go type that expr's checker and VM see.
var goTypes = map[value.Type]reflect.Type{
	value.AnyType:    reflect.TypeFor[any](),
	value.TextType:   reflect.TypeFor[string](),
	value.NumberType: reflect.TypeFor[float64](),
	value.FlagType:   reflect.TypeFor[bool](),
	value.TimeType:   reflect.TypeFor[time.Time](),
	value.ListType:   reflect.TypeFor[[]string](),
	value.VectorType: reflect.TypeFor[[]float64](),
}

var wholeType = reflect.TypeFor[int]()

// signature gives the types of a function that recod adds to expr, or replaces in expr.
type signature struct {
	usage  string
	params []value.Type
	result reflect.Type // nil means the type of the first argument
}

// idOrIDs is the type of a parameter that takes a text or a list.
const idOrIDs = value.AnyType

var signatures = map[string]signature{
	"score":    {"score(LIST, ID)", []value.Type{value.ListType, value.TextType}, goTypes[value.NumberType]},
	"relative": {"relative(LIST, ID)", []value.Type{value.ListType, value.TextType}, goTypes[value.NumberType]},
	"rank":     {"rank(LIST, ID)", []value.Type{value.ListType, value.TextType}, wholeType},
	"sample":   {"sample(LIST, NUMBER)", []value.Type{value.ListType, value.NumberType}, goTypes[value.ListType]},
	"take":     {"take(LIST, NUMBER)", []value.Type{value.ListType, value.NumberType}, nil},
	"uniq":     {"uniq(LIST)", []value.Type{value.ListType}, nil},
	"random":   {"random()", nil, goTypes[value.NumberType]},
	"beta":     {"beta(NUMBER, NUMBER)", []value.Type{value.NumberType, value.NumberType}, goTypes[value.NumberType]},
	"dot":      {"dot(VECTOR, VECTOR)", []value.Type{value.VectorType, value.VectorType}, goTypes[value.NumberType]},
	"cosine":   {"cosine(VECTOR, VECTOR)", []value.Type{value.VectorType, value.VectorType}, goTypes[value.NumberType]},
	"overlap":  {"overlap(LIST, IDS)", []value.Type{value.ListType, idOrIDs}, goTypes[value.NumberType]},
	"now":      {"now()", nil, goTypes[value.TimeType]},
	"age_days": {"age_days(TIME)", []value.Type{value.TimeType}, goTypes[value.NumberType]},
	"duration": {`duration("7d")`, []value.Type{value.TextType}, reflect.TypeFor[time.Duration]()},
	"exp":      {"exp(NUMBER)", []value.Type{value.NumberType}, goTypes[value.NumberType]},
	"log":      {"log(NUMBER)", []value.Type{value.NumberType}, goTypes[value.NumberType]},
	"sqrt":     {"sqrt(NUMBER)", []value.Type{value.NumberType}, goTypes[value.NumberType]},
}

// unordered lists the builtins that are disabled because their results follow Go's random map order. With them, the
// same seed could give different pages.
var unordered = []string{"keys", "values", "toPairs"}

func checkerConfig() *conf.Config {
	config := conf.CreateNew()
	config.MaxNodes = limit.ExpressionNodes
	for _, name := range unordered {
		config.Disabled[name] = true
		delete(config.Builtins, name)
	}
	for name, s := range signatures {
		config.Disabled[name] = true // otherwise ::now() would reach expr's builtin
		config.Functions[name] = &builtin.Function{Name: name, Validate: s.validate}
	}
	return config
}

// declare gives the checker the types of the resolved variables.
func declare(config *conf.Config, variables []Variable) {
	env := types.Map{}
	for i, v := range variables {
		t := types.Type(types.Any)
		if v.Whole {
			t = types.Int
		} else if v.Type != value.AnyType {
			t = types.TypeOf(reflect.Zero(goTypes[v.Type]).Interface())
		}
		env[variablePrefix+strconv.Itoa(i)] = t
	}
	config.WithEnv(env)
}

func (s signature) validate(args []reflect.Type) (reflect.Type, error) {
	ok := len(args) == len(s.params)
	for i := 0; ok && i < len(args); i++ {
		ok = args[i] != nil && accepts(s.params[i], args[i])
	}
	if !ok {
		return nil, fmt.Errorf("wrong arguments: the form is %s", s.usage)
	}
	if s.result == nil {
		return args[0], nil
	}
	return s.result, nil
}

// accepts reports whether a parameter of some type can take an argument.
func accepts(param value.Type, arg reflect.Type) bool {
	switch {
	case arg.Kind() == reflect.Interface:
		return true
	case param == idOrIDs:
		return accepts(value.TextType, arg) || accepts(value.ListType, arg)
	case arg.Kind() == reflect.Slice:
		return param == value.ListType || param == value.VectorType && arg != goTypes[value.ListType]
	}
	return scalarType(arg) == param
}

// scalarType returns the column type that holds values of t. For anything but a scalar, that is AnyType.
func scalarType(t reflect.Type) value.Type {
	switch t {
	case goTypes[value.TextType]:
		return value.TextType
	case goTypes[value.NumberType], wholeType:
		return value.NumberType
	case goTypes[value.FlagType]:
		return value.FlagType
	case goTypes[value.TimeType]:
		return value.TimeType
	}
	return value.AnyType
}
