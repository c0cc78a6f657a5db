package plan

import (
	"fmt"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"github.com/tekqueue/tekqueue/internal/params"
)

// expandMatrix substitutes params. An array that a result will supply becomes
// DefaultWidth copies of its reference, and makes the matrix open.
func expandMatrix(matrix *tektonv1.Matrix, scope *params.Scope) (expanded *tektonv1.Matrix, open bool) {
	expanded = &tektonv1.Matrix{Params: scope.Params(matrix.Params)}
	for i := range expanded.Params {
		value := &expanded.Params[i].Value
		items := value.ArrayVal
		if value.Type != tektonv1.ParamTypeArray {
			items = []string{value.StringVal}
		}
		var widened []string
		for _, item := range items {
			wholeArray := strings.HasSuffix(item, "[*])") || value.Type != tektonv1.ParamTypeArray
			if wholeArray && !params.KnownText(item) {
				open, widened = true, append(widened, slices.Repeat([]string{item}, DefaultWidth)...)
			} else {
				widened = append(widened, item)
			}
		}
		*value = tektonv1.ParamValue{Type: tektonv1.ParamTypeArray, ArrayVal: widened}
	}
	for _, include := range matrix.Include {
		expanded.Include = append(expanded.Include, tektonv1.IncludeParams{Params: scope.Params(include.Params)})
		// Whether such a row adds a cell or joins one depends on its values.
		open = open || slices.ContainsFunc(expanded.Include[len(expanded.Include)-1].Params, func(p tektonv1.Param) bool {
			return !params.Known(p.Value) && matrix.Params.ExtractNames().Has(p.Name)
		})
	}
	return expanded, open
}

// maxIncludeWork bounds Tekton's fan-out, which compares each include row with each combination.
const maxIncludeWork = 1 << 20

// fanOut lists a matrix's combinations, each of which stands for the given
// number of cells. Without include rows, only the keys are multiplied out.
func fanOut(matrix *tektonv1.Matrix, keys []string, room int) (combinations []tektonv1.Params, each int, err error) {
	if slices.ContainsFunc(matrix.Params, func(p tektonv1.Param) bool { return len(p.Value.ArrayVal) == 0 }) {
		return nil, 0, nil
	}
	count := matrix.CountCombinations()
	if count > room {
		return nil, 0, fmt.Errorf("takes the run past the limit of %d cells", MaxCells)
	}
	if matrix.HasInclude() {
		if count*len(matrix.Include) > maxIncludeWork {
			return nil, 0, fmt.Errorf("has %d combinations and %d include rows, whose product is past the limit of %d", count, len(matrix.Include), maxIncludeWork)
		}
		return matrix.FanOut(), 1, nil
	}
	keyed := tektonv1.Matrix{Params: slices.DeleteFunc(slices.Clone(matrix.Params), func(p tektonv1.Param) bool { return !slices.Contains(keys, p.Name) })}
	if !keyed.HasParams() {
		return []tektonv1.Params{nil}, count, nil
	}
	combinations = keyed.FanOut()
	return combinations, count / len(combinations), nil
}
