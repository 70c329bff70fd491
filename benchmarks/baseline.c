/* The speed to beat: one-step Q-learning by hand, with a constant alpha and epsilon and no options.
 * Like tabrl it uses doubles, breaks ties at random and keeps each episode's return. */
#include <stdint.h>

typedef struct {
    double upto; /* the cumulative probability, within the pair's outcomes */
    double reward;
    int32_t next, terminated;
} Outcome;

typedef struct {
    const int64_t *first; /* of each pair's outcomes */
    const Outcome *outcomes, *starts;
    int64_t n_starts, n_actions, limit;
} Task;

static inline double unit(uint64_t *counter) { /* SplitMix64 */
    uint64_t bits = *counter += 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
    return (double)((bits ^ bits >> 31) >> 11) / 9007199254740992.0;
}

static inline const Outcome *sample(const Outcome *low, const Outcome *end, uint64_t *counter) {
    const Outcome *high = end - 1;
    if (low == high) return low;
    double point = unit(counter);
    while (high - low >= 8) {
        const Outcome *middle = low + (high - low) / 2;
        if (point < middle->upto) high = middle; else low = middle + 1;
    }
    while (low < high && low->upto <= point) low++;
    return low;
}

static inline double row_max(const double *row, int n) {
    double top = *row;
    for (int k = 1; k < n; k++) top = row[k] > top ? row[k] : top;
    return top;
}

static inline int greedy(const double *row, int n, uint64_t *counter) {
    double top = row_max(row, n);
    int tied = 0, last = 0;
    for (int k = 0; k < n; k++)
        if (row[k] == top) tied++, last = k;
    if (tied == 1) return last;
    int skip = (int)(unit(counter) * tied), k = 0;
    while (row[k] != top || skip-- > 0) k++;
    return k;
}

void learn(const Task *given, double *q, double *returns, int64_t steps, double alpha, double epsilon, double gamma) {
    const Task task = *given;
    const int n = (int)task.n_actions;
    uint64_t counter = 0;
    while (steps > 0) {
        int64_t state = sample(task.starts, task.starts + task.n_starts, &counter)->next;
        int64_t last = steps > task.limit ? steps - task.limit : 0;
        double total = 0;
        while (steps > last) {
            int action = unit(&counter) < epsilon ? (int)(unit(&counter) * n) : greedy(q + state * n, n, &counter);
            int64_t pair = state * n + action;
            const Outcome *o = sample(task.outcomes + task.first[pair], task.outcomes + task.first[pair + 1], &counter);
            double beyond = o->terminated ? 0 : row_max(q + (int64_t)o->next * n, n);
            q[pair] += alpha * (o->reward + gamma * beyond - q[pair]);
            total += o->reward, state = o->next, steps--;
            if (o->terminated) break;
        }
        *returns++ = total;
    }
}
