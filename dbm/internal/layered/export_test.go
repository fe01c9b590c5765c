package layered

// BandRows lets a test choose layers that span several bands.
const BandRows = bandRows
