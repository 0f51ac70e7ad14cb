/** A question about the past that cannot be answered as it was put. */
export class QueryError extends Error {}

export class UnknownGroupError extends QueryError {}
