package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// printable escapes what a terminal would take for a command.
func printable(text string) string {
	if strings.IndexFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) < 0 {
		return text
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

// newTable aligns rows of printable cells, until it is flushed.
func newTable(out io.Writer) (w *tabwriter.Writer, row func(cells ...string)) {
	w = tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	return w, func(cells ...string) {
		for i := range cells {
			cells[i] = printable(cells[i])
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
}
