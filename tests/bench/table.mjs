// Collects samples by row and column, and prints their medians as Markdown.
export const median = (list) => list.toSorted((a, b) => a - b)[list.length >> 1];

const rounded = (n) => (Math.abs(n) < 10 ? n.toFixed(1) : Math.round(n));

export class Table {
  #rows = {};

  add(column, figures) {
    for (const [row, value] of Object.entries(figures)) {
      this.#rows[row] ??= {};
      this.#rows[row][column] = [...(this.#rows[row][column] ?? []), value];
    }
  }

  /** Figures are less those of the column `none`. The ratio is `ours` to the best of `peers`. */
  print(columns, peers = [], ours = "ours") {
    const heads = [...columns, ...(peers.length > 0 ? ["ratio"] : [])];
    console.log(`\n| | ${heads.join(" | ")} |\n|---|${"--:|".repeat(heads.length)}`);
    for (const [title, row] of Object.entries(this.#rows)) {
      const figure = (column) => row[column] && median(row[column]) - (row.none ? median(row.none) : 0);
      const best = Math.min(...peers.map(figure).filter((n) => n !== undefined));
      const cell = (head) =>
        head === "ratio" ? best < Infinity && (figure(ours) / best).toFixed(2) : row[head] && rounded(figure(head));
      console.log(`| ${title} | ${heads.map((head) => cell(head) || "").join(" | ")} |`);
    }
  }
}
