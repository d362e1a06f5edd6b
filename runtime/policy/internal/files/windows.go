package files

// IsWindows reports whether the folder is on a Windows machine.
func (d *Folder) IsWindows() bool { return d.windows }
