"""Which panels make up each of the paper's figures, and at which settings (its appendix A.1)."""

from bridge.studies.figures import accuracies, risks
from bridge.studies.figures.sheet import Sheet
from synthetic import Binary, Continuous

SHORT = (1, 2, 3, 4, 6, 8, 11, 15, 20)
LONG = (1, 2, 3, 5, 10, 20, 50, 100)
ODD = (1, 3, 5, 9, 17, 33, 65, 127)  # Ties make an even vote little better than the odd one below it.
FIGURE_1 = Binary(budgets=SHORT, tasks=1000, n=256)
FIGURE_2E = Binary(examples=40, dim=30, sparsity=2, step_size=1 / 40, label_noise=0.1, budgets=LONG, tasks=200, n=256)
FIGURE_2F = Binary(examples=1, dim=10, step_size=1, label_noise=0, budgets=LONG, tasks=2000, n=256)
FIGURE_2G = Binary(examples=1, dim=2, step_size=1, label_noise=0.1, budgets=SHORT, tasks=2000, n=128)
FIGURE_2H = FIGURE_2G.but(examples=5, dim=10)
# The paper gives no spectrum, and with H = I its 950 small steps are too few to overfit labels of noise 1.
DECAYING = Continuous(
    spectrum="power:2", step_size=0.5, noise="linear", budgets=(3, 10, 30, 100, 300, 1000, 3000, 10000)
)


def figure1(seed: int) -> list[Sheet]:
    votes = accuracies.Measured.of(FIGURE_1.but(seed=seed))
    charts = [
        risks.methods("Continuous coefficients, T = 950", Continuous(n=256, tasks=100, seed=seed)),
        votes.against_n("Binary coefficients, T = 20"),
        votes.against_budget("Binary coefficients, majority vote"),
    ]
    return [Sheet.of("figure1", charts, columns=3)]


def figure2(seed: int) -> list[Sheet]:
    plain = Continuous(n=256, tasks=100, seed=seed)
    e, f = (accuracies.Measured.of(one.but(seed=seed)) for one in (FIGURE_2E, FIGURE_2F))
    g, h = (accuracies.Measured.of(one.but(seed=seed), ODD) for one in (FIGURE_2G, FIGURE_2H))
    charts = [
        risks.against_n("(a) Constant noise never helps the ensemble", plain, "ensemble", (1e-4, 3e-4, 1e-3)),
        risks.against_label_noise(
            "(b) Linear noise helps once labels are noisy", plain.but(noise="linear", n=16, tasks=20)
        ),
        risks.against_n("(c) Oracle best-of-N improves with N", plain, "best", (4e-6, 3e-5, 1e-4)),
        risks.against_budget("(d) Linear noise stops overfitting (λᵢ = i⁻²)", DECAYING.but(seed=seed)),
        e.against_budget("(e) Enough examples: n = 40, k = 2, d = 30"),
        f.against_budget("(f) One example: n = 1, k = 1, d = 10"),
        g.fits_in_n("(g) Fits in N: n = 1, k = 1, d = 2"),
        h.fits_in_n("(h) Fits in N: n = 5, k = 1, d = 10"),
    ]
    lengths = [
        g.fits_in_budget("(g) Fits in T: n = 1, k = 1, d = 2"),
        h.fits_in_budget("(h) Fits in T: n = 5, k = 1, d = 10"),
    ]
    return [Sheet.of("figure2", charts, columns=4), Sheet.of("figure2-lengths", lengths)]


def theorems(seed: int) -> list[Sheet]:
    few, one = FIGURE_2H.but(seed=seed), FIGURE_2F.but(seed=seed, n=1, tasks=20_000)
    many = Binary(examples=2000, dim=10, step_size=1, label_noise=0.1, budgets=LONG, tasks=200, n=256, seed=seed)
    charts = [
        risks.with_rates("Theorems C.1 and C.2 (λᵢ = i⁻²)", DECAYING.but(seed=seed, n=1, tasks=40), n=1024),
        accuracies.with_bounds("Proposition 5.1: n = 5, d = 10, N = 128", few, "Proposition 5.1", "vote"),
        accuracies.with_bounds("Theorem 5.2: n = 2,000, d = 10, N = 256", many, "Theorem 5.2", "vote", "gap"),
        accuracies.with_bounds("Theorem 5.3: n = 1, d = 10", one, "Theorem 5.3", "unlimited vote", "greedy"),
    ]
    return [Sheet.of("theorems", charts)]
