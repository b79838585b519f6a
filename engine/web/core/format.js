// Amounts as text.

const SUFFIXES = ["K", "M", "G", "T", "P", "E"];
const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const FIXED = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** @param {number[]} values */
export const sum = (values) => values.reduce((all, each) => all + each, 0);

/** @param {number} value @param {number} least @param {number} most */
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** What is not nothing never reads as 0. @param {number} value */
export const number = (value) => (value > 0 && value < 0.005 ? "<0.01" : NUMBER.format(value));

/** With two decimals, for a column. @param {number} value */
export const fixed = (value) => (value > 0 && value < 0.005 ? "<0.01" : FIXED.format(value));

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} resource */
export const isGpu = (resource) => resource.endsWith("/gpu");

/** @param {string} resource @param {number} value */
export function amount(resource, value) {
  if (!value || !/^(memory|ephemeral-storage|hugepages-.*)$/.test(resource)) return number(value);
  const power = clamp(Math.floor(Math.log2(value) / 10), 1, SUFFIXES.length);
  return `${number(value / 1024 ** power)} ${SUFFIXES[power - 1]}iB`;
}

/** @param {string} resource @param {number} value */
export function quantity(resource, value) {
  if (isGpu(resource)) return plural(value, "GPU");
  if (resource === "cpu") return plural(value, "CPU");
  return amount(resource, value) + (resource === "memory" && value ? "" : ` ${resource}`);
}

/** GPUs first, since they are what people wait for. @param {Record<string, number>} amounts */
export const quantities = (amounts) =>
  Object.entries(amounts)
    .sort(([a], [b]) => Number(isGpu(b)) - Number(isGpu(a)))
    .map(([resource, value]) => quantity(resource, value))
    .join(", ");
