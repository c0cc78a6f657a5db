package dag

import (
	"math"
	"slices"
)

const none = -1

// network computes a maximum flow by Dinic's algorithm. Edge i's reverse is edge i^1.
type network struct {
	edges []edge
	first []int
	level []int
}

type edge struct {
	to, next int
	room     int64
}

func newNetwork(vertices, edges int) *network {
	return &network{edges: make([]edge, 0, 2*edges), first: slices.Repeat([]int{none}, vertices), level: make([]int, vertices)}
}

func (n *network) connect(from, to int, capacity int64) {
	n.edges = append(n.edges, edge{to, n.first[from], capacity}, edge{from, n.first[to], 0})
	n.first[from], n.first[to] = len(n.edges)-2, len(n.edges)-1
}

// reached reports, after maxFlow, whether a vertex is on the source's side of the minimum cut.
func (n *network) reached(vertex int) bool { return n.level[vertex] != none }

func (n *network) maxFlow(source, sink int) (flow int64) {
	queue, untried := make([]int, 0, len(n.first)), make([]int, len(n.first))
	for n.layer(source, queue); n.reached(sink); n.layer(source, queue) {
		copy(untried, n.first)
		flow += n.push(source, sink, math.MaxInt64, untried)
	}
	return flow
}

func (n *network) layer(source int, queue []int) {
	for i := range n.level {
		n.level[i] = none
	}
	n.level[source] = 0
	queue = append(queue, source)
	for head := 0; head < len(queue); head++ {
		from := queue[head]
		for i := n.first[from]; i != none; i = n.edges[i].next {
			if e := n.edges[i]; e.room > 0 && !n.reached(e.to) {
				n.level[e.to] = n.level[from] + 1
				queue = append(queue, e.to)
			}
		}
	}
}

func (n *network) push(from, sink int, limit int64, untried []int) (pushed int64) {
	if from == sink {
		return limit
	}
	for ; untried[from] != none; untried[from] = n.edges[untried[from]].next {
		i := untried[from]
		if e := n.edges[i]; e.room > 0 && n.level[e.to] == n.level[from]+1 {
			amount := n.push(e.to, sink, min(limit-pushed, e.room), untried)
			n.edges[i].room -= amount
			n.edges[i^1].room += amount
			if pushed += amount; pushed == limit {
				break
			}
		}
	}
	return pushed
}
