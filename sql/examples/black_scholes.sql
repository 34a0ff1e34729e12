-- The value of a book of European calls.
-- Needs options(spot REAL, strike REAL, years REAL, volatility REAL), a column table.
SELECT sieve_define_aggregate('book_value', '
// The normal distribution, by formula 26.2.17 of Abramowitz and Stegun: within 7.5e-8.
double normal(double x) {
  const double t = 1 / (1 + 0.2316419 * fabs(x));
  const double tail = 0.3989422804014327 * exp(-x * x / 2) * t *
      (0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
  return x > 0 ? 1 - tail : tail;
}

void init(double *total) { *total = 0; }

void step(double *total, double spot, double strike, double years, double volatility, double rate) {
  const double spread = volatility * sqrt(years);
  const double d = (log(spot / strike) + rate * years) / spread + spread / 2;
  *total += spot * normal(d) - strike * exp(-rate * years) * normal(d - spread);
}

void merge(double *total, const double *other) { *total += *other; }

double final(const double *total) { return *total; }');

CREATE VIRTUAL TABLE temp.book USING sieve_view(
  SELECT book_value(spot, strike, years, volatility, :rate) AS value FROM options);

SELECT value FROM book(0.03);
