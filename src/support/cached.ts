/** Works out the result once for each source, and keeps it for as long as that lives. Sources must not change. */
export function cached<Source extends object, Result>(compute: (source: Source) => Result): (source: Source) => Result {
  const results = new WeakMap<Source, Result>();
  return (source) => {
    let result = results.get(source);
    if (result === undefined) results.set(source, (result = compute(source)));
    return result;
  };
}
