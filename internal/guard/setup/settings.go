package setup

// maxSettings is far above the size of any settings file.
const maxSettings = 8 << 20
