// Package quantity keeps out quantities such as 1e-999999999, on which
// Kubernetes' parser spends time and memory in proportion to the exponent.
package quantity

import (
	"bytes"
	"errors"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

const huge = `[-+]?[\d.]*[eE][-+]?\d{3,}`

var (
	alone = regexp.MustCompile(huge)
	// A commit hash can look the same, so only the fields that hold quantities count.
	inJSON = regexp.MustCompile(`"(?:(?:requests|limits|min|max|default|defaultRequest|podFixed)":\s*\{[^{}]*` +
		`|(?:sizeLimit|divisor|nominalQuota|borrowingLimit|lendingLimit|weight)":\s*)"\s*` + huge + `\s*"`)
)

// Parse reads a quantity of zero or more.
func Parse(text string) (resource.Quantity, bool) {
	if len(text) > 64 || alone.MatchString(text) {
		return resource.Quantity{}, false
	}
	amount, err := resource.ParseQuantity(text)
	return amount, err == nil && amount.Sign() >= 0
}

// CheckJSON is for an object that is about to be decoded.
func CheckJSON(data []byte) error {
	if mayHoldOne(data) && inJSON.Match(data) {
		return errors.New("a quantity's exponent has more than two digits")
	}
	return nil
}

// mayHoldOne looks for a string that ends as one does, many times faster than the pattern can.
func mayHoldOne(data []byte) bool {
	for text := range bytes.SplitSeq(data, []byte{'"'}) {
		text = bytes.TrimRight(text, " ")
		rest := bytes.TrimRight(text, "0123456789")
		if len(text)-len(rest) >= 3 && len(bytes.Trim(rest, " +-.eE0123456789")) == 0 && bytes.ContainsAny(rest, "eE") {
			return true
		}
	}
	return false
}
