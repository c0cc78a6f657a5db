package resolve

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readLikeKubectl applies the YAML 1.1 rules that kubectl follows: keys and
// dates are text, and yes, no, on and off are booleans.
func readLikeKubectl(node *yaml.Node) {
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		switch word := strings.ToLower(child.Value); {
		case child.Kind != yaml.ScalarNode:
			readLikeKubectl(child)
		case child.Style != 0 || child.Tag == "!!merge":
		case isKey || child.Tag == "!!timestamp":
			child.Tag = "!!str"
		case word == "yes" || word == "on":
			child.Tag, child.Value = "!!bool", "true"
		case word == "no" || word == "off":
			child.Tag, child.Value = "!!bool", "false"
		}
	}
}

func childAt(node *yaml.Node, key string) *yaml.Node {
	for i := 0; node != nil && node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}

func scalarAt(node *yaml.Node, key, fallback string) string {
	if child := childAt(node, key); child != nil {
		return child.Value
	}
	return fallback
}

// maxLocateDepth is deeper than any field of a pipeline.
const maxLocateDepth = 32

// locate finds the value that makes an object fail to decode, since decoders
// give no line. It keeps to the one child, at each depth, that fails on its own.
func locate(root *yaml.Node, fails func(*yaml.Node) bool) (line int, field string) {
	pruned := *root
	at := &pruned
	for range maxLocateDepth {
		children, width := at.Content, 1
		if at.Kind == yaml.MappingNode {
			width = 2
		}
		// A value of the wrong shape fails even when it is empty.
		if at.Content = nil; len(children) == 0 || fails(&pruned) {
			break
		}
		i := 0
		for ; i < len(children); i += width {
			at.Content = slices.Clone(children[i : i+width])
			if fails(&pruned) {
				break
			}
		}
		if i >= len(children) {
			break
		}
		if width == 2 {
			field += "." + children[i].Value
		} else {
			field += fmt.Sprintf("[%d]", i)
		}
		next := *children[i+width-1]
		at.Content[width-1], at = &next, &next
	}
	return at.Line, field
}
