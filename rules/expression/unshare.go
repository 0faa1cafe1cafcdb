package expression

import (
	"reflect"
	"slices"

	"github.com/expr-lang/expr/ast"
)

// unshare returns a copy of a tree in which no node has two parents. expr's parser uses b twice in a < b < c, and a
// twice in a ?: b, while the later passes rewrite nodes in place.
//
// Each level of nesting can double the number of nodes. So unshare subtracts each node from budget, and gives up once
// the budget is negative.
func unshare(n ast.Node, budget *int) ast.Node {
	if n == nil {
		return nil
	}
	*budget--
	if *budget < 0 {
		return n
	}
	fresh := reflect.New(reflect.TypeOf(n).Elem())
	fresh.Elem().Set(reflect.ValueOf(n).Elem())
	for field, member := range fresh.Elem().Fields() {
		if !field.IsExported() {
			continue
		}
		switch children := member.Addr().Interface().(type) {
		case *ast.Node:
			*children = unshare(*children, budget)
		case *[]ast.Node:
			*children = slices.Clone(*children)
			for i, child := range *children {
				(*children)[i] = unshare(child, budget)
			}
		}
	}
	return fresh.Interface().(ast.Node)
}
