//go:build !amd64 || purego

package trees

func fastestKernel() kernel { return portableKernel }
