/* One-step Sarsa on MountainCar with 8 tilings of 8 by 8, by hand, with no options and no hashing. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#define TILINGS 8
#define ACROSS 9
#define ACTIONS 3

typedef struct { double *row[TILINGS]; double value; int action; } Choice;

static double weights[TILINGS][ACROSS][ACROSS][ACTIONS];
static uint64_t seed = 1;

static double draw(void) {
    seed = seed * 6364136223846793005ull + 1442695040888963407ull;
    return (seed >> 11) / 9007199254740992.0;
}

static inline void decide(Choice *choice, double place, double speed, double epsilon) {
    unsigned across = (place + 1.2) * (8 * TILINGS / 1.8), up = (speed + 0.07) * (8 * TILINGS / 0.14);
    double values[ACTIONS] = {0};
    for (unsigned k = 0; k < TILINGS; k++) {
        choice->row[k] = weights[k][(across + k) / TILINGS][(up + 3 * k % TILINGS) / TILINGS];
        for (int action = 0; action < ACTIONS; action++) values[action] += choice->row[k][action];
    }
    int best = values[1] > values[0];
    best = values[2] > values[best] ? 2 : best;
    choice->action = draw() < epsilon ? (int)(draw() * ACTIONS) : best;
    choice->value = values[choice->action];
}

/* Gives the number of episodes begun. */
int64_t learn(int64_t steps, double alpha, double epsilon, double gamma) {
    int64_t episodes = 0;
    memset(weights, 0, sizeof weights);
    for (; steps > 0; episodes++) {
        double place = -0.6 + 0.2 * draw(), speed = 0;
        Choice choices[2];
        decide(choices, place, speed, epsilon);
        for (int age = 0; age < 200 && place < 0.5; age++, steps--) {
            Choice *now = choices + age % 2, *next = choices + (age + 1) % 2;
            speed += 0.001 * (now->action - 1) - 0.0025 * cos(3 * place);
            speed = speed > 0.07 ? 0.07 : speed < -0.07 ? -0.07 : speed;
            place += speed;
            if (place <= -1.2) place = -1.2, speed = 0;
            decide(next, place, speed, epsilon);
            double error = -1 + (place < 0.5 ? gamma * next->value : 0);
            for (int k = 0; k < TILINGS; k++) error -= now->row[k][now->action];
            for (int k = 0; k < TILINGS; k++) now->row[k][now->action] += alpha * error;
        }
    }
    return episodes;
}
