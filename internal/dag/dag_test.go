package dag_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/tekqueue/tekqueue/internal/dag"
	"github.com/tekqueue/tekqueue/test/seeded"
)

func TestPeakEqualsBruteForce(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 11).Draw(t, "size")
		graph, weights, ancestors := make(dag.Graph, size), make([]int64, size), make([]int, size)
		for node := range graph {
			weights[node] = rapid.Int64Range(0, 20).Draw(t, "weight")
			for before := range node {
				if rapid.IntRange(0, 3).Draw(t, "edge") == 0 {
					graph[node], ancestors[node] = append(graph[node], before), ancestors[node]|ancestors[before]|1<<before
				}
			}
		}
		weigh := func(set int) (weight int64) {
			for node := range graph {
				if set&(1<<node) != 0 && set&ancestors[node] != 0 {
					return -1
				}
				weight += weights[node] * int64(set>>node&1)
			}
			return weight
		}
		var want int64
		for set := range 1 << size {
			want = max(want, weigh(set))
		}

		got, nodes := graph.Peak(weights)
		set := 0
		for _, node := range nodes {
			set |= 1 << node
		}
		if got != want || weigh(set) != want {
			t.Fatalf("got %d from nodes %v, which weigh %d; want %d", got, nodes, weigh(set), want)
		}
	})
}

func TestCycle(t *testing.T) {
	g := NewWithT(t)
	g.Expect(dag.Graph{{}, {0}, {0, 1}}.Cycle()).To(BeNil())
	g.Expect(dag.Graph{{0}}.Cycle()).To(Equal([]int{0}))
	g.Expect(dag.Graph{{1}, {2}, {3}, {1}}.Cycle()).To(Equal([]int{1, 2, 3}))
}
