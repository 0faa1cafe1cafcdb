//go:build !amd64

package trees

func fastestKernel() kernel { return portable{} }
