package tree

// namesOnly has no flag on this system.
const namesOnly = 0
