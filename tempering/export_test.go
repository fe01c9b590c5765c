package tempering

var (
	LogMeanWeight   = logMeanWeight
	Respace         = respace
	SwapProbability = swapProbability
)
