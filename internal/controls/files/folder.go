// Package files says where the files of a call are in relation to the session's working folder, and matches them
// against a policy's paths and globs. It goes by text alone, and never looks at a disk.
package files

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pathtext"
	"github.com/agentlog/agentlog/internal/shell/trace"
)

// Folder is a working folder as one policy sees it. The zero Folder is one that is not known.
type Folder struct {
	roots   []root
	current string // where a call's relative paths start; empty for the folder itself
	home    string // the home folder that the working folder is in, if it is in one
	windows bool
}

// root is an absolute path that leads to the working folder, or to the subfolder of it that below names.
type root struct {
	path, below string
	// foreign marks an ancestor's folder that the child's own stands in for. The child's files are not in it.
	foreign bool
}

// NewFolder takes a session's folder. If the policy is an ancestor's, ancestor is the path of that session's folder.
//
// An ancestor's relative paths start at its own folder if the child works inside that. A child that works
// elsewhere is taken to have a copy, so they start at both folders.
func NewFolder(own eventlog.Folder, ancestor string) *Folder {
	if own.Path == "" {
		own.Path, ancestor = ancestor, ""
	}
	d := &Folder{windows: isWindows(own.Path)}
	if own.Path == "" {
		return d
	}
	for _, name := range append([]string{own.Path}, own.Aliases...) {
		d.roots = append(d.roots, root{path: d.clean(name)})
	}
	d.home = homeFolder.FindString(d.roots[0].path)
	if own.Current != "" {
		d.current = d.clean(own.Current)
	}
	if ancestor == "" {
		return d
	}
	above := root{path: d.clean(ancestor), foreign: true}
	for _, r := range d.roots {
		if below, inside := d.cut(r.path, above.path); inside {
			above.foreign, d.current = false, cmp.Or(d.current, below)
			for i := range d.roots {
				d.roots[i].below = below
			}
			break
		}
	}
	d.roots = append(d.roots, above)
	return d
}

// IsWindows reports whether the folder is on a Windows machine.
func (d *Folder) IsWindows() bool { return d.windows }

// foldCase puts a path or a glob in lower case if the folder is on Windows, where case does not count.
func (d *Folder) foldCase(name string) string {
	if d.windows {
		return strings.ToLower(name)
	}
	return name
}

// clean gives a path forward slashes, and resolves its "..".
func (d *Folder) clean(name string) string {
	if d.windows || isWindows(name) {
		name = pathtext.ForwardSlashes(strings.TrimPrefix(name, `\\?\`))
	}
	return d.cleanSlashed(name)
}

func (d *Folder) cleanSlashed(name string) string {
	if d.windows {
		name = bashDrive.ReplaceAllString(name, "$1:/")
	}
	if hasDrive(name) {
		return strings.ToUpper(name[:2]) + path.Clean("/"+name[2:])
	}
	if user, rest, _ := strings.Cut(name, "/"); strings.HasPrefix(user, "~") { // path.Clean would turn ~/../x into x
		return strings.TrimSuffix(user+"/"+path.Clean("./"+rest), "/.")
	}
	return path.Clean(name)
}

// cut returns the rest of a clean path that is inside a folder, or "." for the folder itself.
func (d *Folder) cut(name, folder string) (rest string, inside bool) {
	name, folder = strings.TrimSuffix(name, "/"), strings.TrimSuffix(folder, "/")
	if len(name) < len(folder) {
		return "", false
	}
	start := name[:len(folder)]
	rest, isBelow := strings.CutPrefix(name[len(folder):], "/")
	if (isBelow || rest == "") && (start == folder || d.windows && strings.EqualFold(start, folder)) {
		return path.Clean(rest), true
	}
	return "", false
}

// relative spells an absolute path from the working folder, or returns "" if it is outside.
func (d *Folder) relative(name string) (relative string) {
	longest := -1 // a worktree may be inside the folder that it stands in for
	for _, r := range d.roots {
		if rest, inside := d.cut(name, r.path); inside && len(r.path) > longest {
			relative, longest = path.Join(r.below, rest), len(r.path)
		}
	}
	return relative
}

// absolutes spells a path that starts at the working folder from each of the roots.
func (d *Folder) absolutes(relative string) (names []string) {
	for _, r := range d.roots {
		rest, inside := relative, true
		if r.below != "" && r.below != "." {
			rest, inside = d.cut(relative, r.below)
		}
		if name := d.cleanSlashed(r.path + "/" + rest); inside && !r.foreign && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// isMentionedIn reports whether a text has an absolute path of the working folder in it.
func (d *Folder) isMentionedIn(text string) bool {
	if d.windows {
		text = strings.NewReplacer(`\\`, "/", `\`, "/").Replace(text)
	}
	return slices.ContainsFunc(d.roots, func(r root) bool { return r.path != "/" && strings.Contains(text, r.path) })
}

// In returns the folder as it appears to a call that names its own directory to run in.
func (d *Folder) In(dir string) *Folder {
	moved := *d
	moved.current = d.Locate(trace.File{Path: dir}).Path
	return &moved
}

// Locate works out where a file that a call names is, in relation to the working folder.
func (d *Folder) Locate(named trace.File) File {
	f := File{File: named, folder: d}
	if f.Glob { // its backslashes are escapes
		f.Path = d.cleanSlashed(f.Path)
		f.Unknown = f.Unknown || mayClimb(f.Path)
	} else {
		f.Path = d.clean(f.Path)
	}
	f.Unknown = f.Unknown || isRooted(f.Path) && strings.Contains(f.Path+"/", "/../") // it is above a home folder
	if d.current != "" && !isRooted(f.Path) && !strings.HasPrefix(f.Path, trace.UnknownPart) {
		f.Path = d.cleanSlashed(cmp.Or(d.relative(d.current), d.current) + "/" + f.Path)
	}
	return f.placed()
}

// Named is [Folder.Locate] for a path that a policy names. A relative path starts at the working folder.
func (d *Folder) Named(name string) File {
	return File{File: trace.File{Path: d.clean(withTilde(name))}, folder: d}.placed()
}
