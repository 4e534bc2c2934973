"""Every threshold that decides a verdict, with its reason. A nat is one unit of log-likelihood."""

# Has a component collapsed?
FEWEST_VALUES = 2.5  # effective distinct ones, and one more for each further correlated column
FEWEST_CELLS = 1.5  # of rounded or binned rows, since a cell bounds the likelihood
ON_AN_EDGE = 0.05  # of two cells' width; a scale of a fifth of it already spills into no other
ON_THE_GRID = 0.5  # of the sd that rounding alone gives any real cluster, in every direction
ACROSS_A_LIMIT = 0.25  # of its closed rows; a spike has none of its mass on a limit's other side
HANDFUL = 5  # distinct rows beyond the fewest, which chance alone can gather or align
FLATNESS = 16  # for each column; a handful that is so much flatter than the rest lies in line
CHANCE_GAIN = 10.0  # nats, which a handful of rows can gain by lying close together

# Is it a maximum?
CONFIRMING_STARTS = 3  # that must reach the best maximum, unless another batch finds it too
MOST_BATCHES = 5  # of starts, after which the search is unfinished
SAME_POINT = 0.02  # the largest gap between two mixtures, as `matching.gaps` measures it
SAME_HEIGHT = 0.05  # nats; a likelihood ratio this close to one changes no conclusion
NOTABLE_MOVE = 0.5  # standard errors; a shift of this size costs a 95% interval 3%
SHORT_GAIN = 0.1  # nats; within it, no function of the parameters is that far from the maximum
GRAVE_GAIN = 2.0  # nats; beyond it, some function of them lies outside its 95% interval
ROUNDED_DIGITS_COST = 0.02  # nats a row; what moving every component by a fifth of its sd costs
SAME_OPTIMUM = 0.1  # standard errors; both optimisers end far closer than this
SAME_SLOPE = 1e-4  # nats, which one step of EM would gain from the difference of two slopes
CURVATURE_ERROR = 0.2  # relative; it changes a standard error by a tenth
LIKELIHOOD_ERROR = 0.02  # nats; it changes a posterior density by at most 2%

# Does the model describe the rows?
HEAP_TIMES_EXPECTED = 3  # a smaller excess may be digit preference, which moves little
HEAP_TIMES_NEIGHBOURS = 2  # where the neighbours are as crowded, the fault is the fit's
HEAP_P_VALUE = 0.001  # after Bonferroni's correction for the number of values
END_NEIGHBOURS = 20  # values, against whose repeats a heap at an end is held
ADJACENT_STEPS = 1.7  # a smaller gap between values holds no empty cell; converted units give 1.5
UNEVEN_JUMPS = 0.25  # of well-filled neighbours, whose gaps differ so much that they are bins
GAP_MATTERS = 0.015  # √(A²/n); large real data always reject an exact model, so size counts too
GAP_P_VALUE = 0.01  # among data sets simulated from the fit
GAP_BEYOND_DOUBT = 2.0  # times the widest gap among the first of them, so four times its A²
STRAY_TIMES_EXPECTED = 10  # rows where the fit has next to none
STRAY_SURPRISE = 20.0  # nats; chance gives one window this in under 1 in 10,000 data sets
GROSS_GAP = 3.0  # times as far beyond the other values' end as that is from their middle
GROSS_EXPECTED = 0.01  # rows so far out; a tail that is really that heavy fails 1 time in 100
GROSS_VALUES = 3  # distinct ones at each end
GROSS_SHARE = 0.1  # of the rows; more are a part of the data, which the fit shows
EDGE_SHARE = 0.03  # of the rows, which make up an end
EDGE_SHARPNESS = 3  # an end is sharp unless its rows are this many times sparser than the middle's
EDGE_ROWS = 12.0  # expected beyond the data's end; chance leaves none there 1 time in 160,000
CLEAR_BIC = 10.0  # Kass and Raftery's "very strong" evidence
COVARIANCE_MATTERS = 0.005  # nats a row; what a correlation of 0.1 gains
GAIN_MATTERS = 0.002  # nats a row; what moving a component by a fifteenth of its sd costs
GROUP_P_VALUE = 0.001  # for components that differ between groups
GROUP_ROWS = 15  # in a smaller group the test has no power, and rejects too often
ROWS_FOR_A_PARAMETER = 3  # with fewer, a component can match anything

# Do the intervals hold?
ORDER_ROWS = 40  # in fewer, no dependence could show
SORTED_RESTARTS = 6  # for each group, in a column that otherwise only rises or only falls
SORTED_PURITY = 0.85  # of what true labels would explain; a sorted file's runs reach about 1
SORTED_FOLLOWING = 0.25  # rank correlation of neighbours; a class in some other order shows less
TABLE_ROWS = 40  # fewer rows with whole weights are no survey
LIGHT_COUNT = 4.0  # whole weights with this mean or less stand for no population
PLAUSIBLE_SHAPE = 3.0  # nats behind the best shape, charging one for each parameter
PLAUSIBLE_OF_GAIN = 0.1  # more, of the best one's gain, since all of them are somewhat wrong
SHAPE_MOVE = 1.0  # standard errors; a bias of this size leaves a 95% interval covering 83%
RIVAL_ERRORS = 2.0  # times the fit's; beyond that, the share is known only by assuming the shape
SHAPE_MATTERS = 0.02  # of the share or the rest, whichever is less; very many rows make tiny errors
DEPENDENCE_Z = 3.7  # a standardised sum of lagged products, which chance reaches about 1 in 500
DEPENDENCE_WIDENS = 1.2  # times as wide; the usual interval then covers under 90%
SHALLOW_VALLEY = 0.5  # nats; a lesser dip does not part two modes
RIVAL_MASS = 0.05  # of the posterior; less than this a 95% interval may leave out
WIDE_WEIGHT = 0.1  # the width of a weight's interval below which its cause does not matter
TIMES_KNOWN_LABELS = 5.0  # as wide; unknown labels then cost 96% of the information
POSTERIOR_SHIFT = 0.5  # posterior sds between the MLE and the posterior mean
SD_RATIO = 1.5  # between a posterior sd and the standard error, either way
CERTAIN_LABELS = 0.1  # of the information, that unknown labels may cost
SINGULAR = 1e-6  # of a direction's information; less is within the error of computing it
FEW_ROWS = 2.0  # a count this small has no bell
SWITCHING_SHARE = 0.05  # of draws; labels then swap inside a 95% region
PRIOR_PULL = 0.5  # standard errors, or posterior sds
PRIOR_SHARE = 0.4  # of a precision; the interval is then over a fifth narrower for the prior

# Do draws made elsewhere agree with ours?
STUCK_SHORTFALL = 3.0  # nats; a maximum this far behind has a twentieth of the best's likelihood
COMPARABLE_RHAT = 1.1  # Gelman and Rubin's old limit; beyond it the chains are no one posterior
DRAWS_WIDTH = 1.3  # times as wide or narrow; a 95% interval this much too narrow covers 87%
GRAVE_SHIFT = 4.0  # posterior sds; two 95% intervals this far apart do not meet
GRAVE_WIDTH = 3.0  # times as wide or narrow; a 95% interval this much too narrow covers under half
GRAVE_MISFIT = 30.0  # nats, and one a parameter; a true posterior's draws lose half a nat for each
MONTE_CARLO_Z = 3  # standard errors of the two sets of draws, which are allowed for
FAIR_PRIOR_ROWS = 1.0  # that a fair prior is worth in a component: Kass and Wasserman's unit

# Can the draws be believed? These follow Vehtari and others (2021).
MAX_RHAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT = 0.01  # of the transitions
STUCK_RANGE = 0.05  # of all draws; a walker whose own range holds fewer is stuck
MODE_DRAWS = 100  # fewer that stray into a mode are no sample of it, and can overstate its mass
MAX_PARETO_K = 0.7  # of importance ratios; beyond it, their mean converges too slowly to use
