package plan

import (
	"fmt"
	"maps"
	"math"
	"math/bits"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Amounts are resources in Kueue's units: millicores of cpu, and whole units of the rest.
type Amounts map[corev1.ResourceName]int64

// maxAmount keeps the sum over MaxCells cells within an int64. It is 16Ti of memory.
const maxAmount = 1 << 44

// AmountsOf converts quantities, rounding up. Zeroes are left out, and what is
// too large to count becomes a number that no plan reaches.
func AmountsOf(list corev1.ResourceList) Amounts {
	amounts := make(Amounts, len(list))
	for name, quantity := range list {
		switch {
		case quantity.Sign() <= 0:
		case quantity.AsApproximateFloat64() > 1<<52:
			amounts[name] = 1 << 52
		case name == corev1.ResourceCPU:
			amounts[name] = min(quantity.MilliValue(), 1<<52)
		default:
			amounts[name] = quantity.Value()
		}
	}
	return amounts
}

func quantityOf(name corev1.ResourceName, amount int64) *resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	case amount%1024 == 0 && amount%1_000_000 != 0 && (isStandard(name) || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)):
		return resource.NewQuantity(amount, resource.BinarySI)
	default:
		return resource.NewQuantity(amount, resource.DecimalSI)
	}
}

// List converts back to quantities.
func (a Amounts) List() corev1.ResourceList {
	list := make(corev1.ResourceList, len(a))
	for name, amount := range a {
		list[name] = *quantityOf(name, amount)
	}
	return list
}

// Names returns the resources in a fixed order.
func (a Amounts) Names() []corev1.ResourceName { return slices.Sorted(maps.Keys(a)) }

// Add adds other, times over.
func (a Amounts) Add(other Amounts, times int64) {
	for name, amount := range other {
		a[name] += amount * times
	}
}

// Raise lifts each amount to at least other's.
func (a Amounts) Raise(other Amounts) {
	for name, amount := range other {
		a[name] = max(a[name], amount)
	}
}

// Within reports whether no amount exceeds limit's.
func (a Amounts) Within(limit Amounts) bool {
	for name, amount := range a {
		if amount > limit[name] {
			return false
		}
	}
	return true
}

func (a Amounts) String() string {
	var parts []string
	for _, name := range a.Names() {
		parts = append(parts, fmt.Sprint(name, "=", quantityOf(name, a[name])))
	}
	if parts == nil {
		return "nothing"
	}
	return strings.Join(parts, " ")
}

func (a Amounts) checkRange() error {
	for _, name := range a.Names() {
		if a[name] > maxAmount {
			return fmt.Errorf("more %s than the limit of %s", name, quantityOf(name, maxAmount))
		}
	}
	return nil
}

// standardResources are those that every node has, and that come in any amount.
var standardResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}

func isStandard(name corev1.ResourceName) bool { return slices.Contains(standardResources, name) }

// CeilDiv divides, rounding up.
func CeilDiv(a, b int64) int64 { return (a + b - 1) / b }

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// scale returns amount × numerator / denominator, where the product may not fit an int64.
func scale(amount, numerator, denominator int64) int64 {
	high, low := bits.Mul64(uint64(amount), uint64(numerator))
	if high >= uint64(denominator) {
		return math.MaxInt64
	}
	quotient, _ := bits.Div64(high, low, uint64(denominator))
	return int64(min(quotient, math.MaxInt64))
}
