// The normalized difference curve of the YIN pitch detector, with a group for each frame.
kernel void yin(global const short *pcm, global float *curve, local short *frame, local float *d,
                int hop, int window)
{
    size_t lag = get_local_id(0), lags = get_local_size(0);
    event_t e = async_work_group_copy(frame, pcm + get_group_id(0) * hop, window + lags, 0);
    wait_group_events(1, &e);
    float8 acc = 0;
    for (int i = 0; i < window; i += 8) {
        float8 t = convert_float8(vload8(0, frame + i))
                 - convert_float8(vload8(0, frame + i + lag));
        acc = mad(t, t, acc);
    }
    float mine = d[lag] = dot(acc.lo + acc.hi, (float4)1);
    for (size_t s = 1; s < lags; s *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        float t = lag >= s ? d[lag - s] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        d[lag] += t;
    }
    curve[get_global_id(0)] = lag ? mine * lag / d[lag] : 1;
}
