package trace

import (
	"path"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/pathtext"
	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// isRooted reports whether a name means the same in every folder, or may do so.
func isRooted(name string) bool {
	return pathtext.HasDrive(name) ||
		slices.ContainsFunc([]string{"/", "~", startDir, bash.Unknown}, func(root string) bool { return strings.HasPrefix(name, root) })
}

// locate joins a name to the folder in which it is given, and cleans the result. No ".." cancels an unknown part,
// the home folder or the starting folder.
func locate(dir, name string) string {
	if !isRooted(name) {
		name = dir + "/" + name
	}
	if pathtext.HasDrive(name) {
		name = pathtext.ForwardSlashes(name)
	}
	if len(name) > maxPath {
		if base := path.Base(name); len(base) < maxPath/2 {
			return locate("", bash.Unknown+"/"+base)
		}
		return bash.Unknown
	}
	root, rest, _ := strings.Cut(name, "/")
	if strings.Contains(strings.TrimPrefix(name, startDir), startDir) || strings.HasPrefix(root, startDir) && root != startDir {
		return locate(bash.Unknown, strings.ReplaceAll(name, startDir, bash.Unknown)) // as in $PWD.bak or /mnt/$PWD
	}
	if root == "" || pathtext.HasDrive(name) {
		rest = path.Clean("/" + rest)[1:]
	} else if rest = path.Clean("./" + rest); rest == "." {
		return root
	}
	if isUnknown(name) && !isUnknown(root+rest) {
		return locate("", bash.Unknown+"/"+path.Base("/"+rest))
	}
	return root + "/" + rest
}

// isFolder reports whether a name can only be a folder's.
func isFolder(name string) bool {
	base := path.Base(name)
	return strings.HasSuffix(name, "/") || base == "." || base == ".." || name == "~" || name == startDir
}
