// Package dag finds the most that the nodes of a dependency graph can use at one time.
package dag

import (
	"math"
	"slices"
)

// A Graph lists, for each node, the nodes that must finish before it starts.
type Graph [][]int

// Cycle returns the nodes of one cycle, or nil if there is none.
func (g Graph) Cycle() []int {
	done, onPath := make([]bool, len(g)), make([]bool, len(g))
	var path []int
	var visit func(node int) []int
	visit = func(node int) []int {
		if onPath[node] {
			return path[slices.Index(path, node):]
		}
		if done[node] {
			return nil
		}
		onPath[node], path = true, append(path, node)
		for _, before := range g[node] {
			if cycle := visit(before); cycle != nil {
				return cycle
			}
		}
		onPath[node], done[node], path = false, true, path[:len(path)-1]
		return nil
	}
	for node := range g {
		if cycle := visit(node); cycle != nil {
			return cycle
		}
	}
	return nil
}

// Peak returns the heaviest set of mutually independent nodes, and its weight.
//
// By the weighted form of Dilworth's theorem, that is the sum of all weights
// less the most that finished nodes can hand on to later ones. The latter is a
// maximum flow, so no input takes exponential time.
func (g Graph) Peak(weights []int64) (weight int64, nodes []int) {
	for node, w := range weights {
		if w > 0 {
			weight += w
			nodes = append(nodes, node)
		}
	}
	if len(nodes) < 2 {
		return weight, nodes
	}
	start := func(node int) int { return 2 * node }
	end := func(node int) int { return 2*node + 1 }
	source, sink := 2*len(g), 2*len(g)+1
	edges := 3 * len(g)
	for _, befores := range g {
		edges += len(befores)
	}
	net := newNetwork(sink+1, edges)
	for node, befores := range g {
		net.connect(start(node), end(node), math.MaxInt64)
		for _, before := range befores {
			net.connect(end(before), start(node), math.MaxInt64)
		}
	}
	for _, node := range nodes {
		net.connect(source, end(node), weights[node])
		net.connect(start(node), sink, weights[node])
	}
	weight -= net.maxFlow(source, sink)
	return weight, slices.DeleteFunc(nodes, func(node int) bool { return !net.reached(end(node)) || net.reached(start(node)) })
}
