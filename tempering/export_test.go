package tempering

var Respace = respace
