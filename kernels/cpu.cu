/* The plainest form of each op, summed in double precision. */
#include "ops.cuh"

#include <algorithm>
#include <cmath>

float cpu::dot(const float *a, const float *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)a[i] * b[i];
    return (float)sum;
}

Floats cpu::add(Floats a, const Floats &b)
{
    for (size_t i = 0; i < a.size(); i++)
        a[i] += b[i];
    return a;
}

Floats cpu::rms_norm(Floats in, const Floats &weights)
{
    float rms = std::sqrt(dot(in.data(), in.data(), in.size()) / (float)in.size() + NORM_EPSILON);
    for (size_t i = 0; i < in.size(); i++)
        in[i] *= weights[i] / rms;
    return in;
}

Floats cpu::softmax(Floats in)
{
    float largest = *std::max_element(in.begin(), in.end());
    double sum = 0;
    for (float &value : in)
        sum += value = std::exp(value - largest);
    for (float &value : in)
        value /= (float)sum;
    return in;
}

Floats cpu::attend(const Floats &queries, const Floats &keys, const Floats &values, Heads heads)
{
    Floats out(queries.size()), scores(heads.context);
    for (int head = 0; head < heads.queries; head++) {
        size_t own = (size_t)head * HEAD_DIM, shared = (size_t)(head / (heads.queries / heads.kv)) * HEAD_DIM;
        for (int token = 0; token < heads.context; token++)
            scores[token] = dot(&queries[own], &keys[token * heads.kv_width() + shared], HEAD_DIM) /
                            std::sqrt((float)HEAD_DIM);
        Floats shares = softmax(scores);
        for (int token = 0; token < heads.context; token++)
            for (int i = 0; i < HEAD_DIM; i++)
                out[own + i] += shares[token] * values[token * heads.kv_width() + shared + i];
    }
    return out;
}
