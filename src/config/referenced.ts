/** Stands for a `{ file }` or `{ env }` once it has been read, so that two readings differ if its text does. */
export class Referenced {
  constructor(
    readonly reference: object,
    readonly digest: string,
  ) {}
}
