package realpath

import (
	"os"
	"path/filepath"
	"strings"
)

// Within reports whether a path is a folder or lies below it. It compares the two as text, so both must be clean and
// have their links resolved, as [Of] leaves them.
func Within(path, folder string) bool {
	rest, has := strings.CutPrefix(path, strings.TrimSuffix(folder, string(filepath.Separator)))
	return has && (rest == "" || os.IsPathSeparator(rest[0]))
}
