// A vector of doubles takes two registers.
// emit: llvm
// target: avx512
// has: call <16 x float> @llvm.x86.avx512.mask.scalef.ps.512
// has: call <8 x double> @llvm.x86.avx512.mask.scalef.pd.512
kernel void k(global float *f, global double *d) {
    f[get_global_id(0)] = exp(f[get_global_id(0)]);
    d[get_global_id(0)] = exp2(d[get_global_id(0)]);
}
